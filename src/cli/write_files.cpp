#include "src/cli/write_files.hpp"

#include <unistd.h>

#include <fstream>

#include "jit/base/fail.hpp"

namespace roikit::cli {

namespace fs = std::filesystem;

void write_files(const std::vector<fs::path>& paths,
                 const std::function<void(std::size_t, std::ostream&)>& write) {
  const auto draft = [](const fs::path& path) {
    return path.parent_path() / fmt::format(".{}.{}.part", path.filename().string(), getpid());
  };
  std::error_code error;
  try {
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const fs::path folder = paths[i].parent_path();
      if (!folder.empty()) fs::create_directories(folder, error);
      if (error) fail("--out {}: cannot make the folder: {}", folder.string(), error.message());
      // Renaming would replace a device or a pipe, and fail on a folder.
      if (fs::exists(paths[i]) && !fs::is_regular_file(paths[i]))
        fail("--out: {} is there; it must be a regular file", paths[i].string());
      std::ofstream out(draft(paths[i]), std::ios::binary);
      write(i, out);
      out.close();
      if (!out)
        fail("--out: cannot write {}: {}", paths[i].string(),
             std::generic_category().message(errno));
    }
    for (const fs::path& path : paths) fs::rename(draft(path), path);
  } catch (...) {
    for (const fs::path& path : paths) fs::remove(draft(path), error);
    throw;
  }
}

}  // namespace roikit::cli
