#include "cli/write_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/fail.hpp"
#include "cli/pending_file.hpp"
#include "cli/read_files.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

class IgnoredSignal {
 public:
  explicit IgnoredSignal(int signal) : signal_(signal), before_(std::signal(signal, SIG_IGN)) {}
  IgnoredSignal(const IgnoredSignal&) = delete;
  IgnoredSignal& operator=(const IgnoredSignal&) = delete;
  ~IgnoredSignal() { std::signal(signal_, before_); }

 private:
  int signal_;
  void (*before_)(int);
};

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
}

bool are_one_file(const fs::path& a, const fs::path& b) {
  if (fs::exists(a) && fs::exists(b))
    return fs::is_regular_file(a) && fs::is_regular_file(b) && fs::equivalent(a, b);
  return behind_links(a) == behind_links(b);
}

}  // namespace

void check_extension(std::string_view flag, const fs::path& path, std::string_view extension) {
  std::string name = path.filename().string();
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  if (!name.ends_with(extension))
    fail("{} is {}; the name must end in {}", flag, path.string(), extension);
}

void check_targets(const std::vector<fs::path>& paths) {
  std::vector<fs::path> linked;  // Only with a link can two names be one file.
  for (const fs::path& given : paths) {
    // `new/../x` is `x` once the folder `new` has been made.
    const fs::path path = fs::exists(given) ? given : behind_links(given);
    if (const auto input = read_as(path)) {
      fail("cannot write {}: it is the input {}; an output must be another file", given.string(),
           input->string());
    }
    if (fs::is_directory(path))
      fail("cannot write {}: it is a folder; must be a file", given.string());
    if (fs::exists(path) && access(path.c_str(), W_OK) != 0) refuse_writing(given);
    if (fs::is_symlink(given) || (fs::exists(path) && fs::hard_link_count(path) > 1))
      linked.push_back(given);
  }
  for (const fs::path& link : linked) {
    for (const fs::path& other : paths) {
      if (link != other && are_one_file(link, other)) {
        fail("{} and {} are one file; each output must have its own", link.string(),
             other.string());
      }
    }
  }
}

void write_files(const std::vector<fs::path>& paths,
                 const std::function<void(std::size_t, std::ostream&)>& write) {
  check_targets(paths);
  // A limit on file sizes and a closed pipe are then errors, like a full disk.
  const IgnoredSignal too_large(SIGXFSZ), closed_pipe(SIGPIPE);
  std::vector<std::unique_ptr<PendingFile>> files;
  std::vector<std::size_t> streams;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    make_folder(paths[i].parent_path());
    if (fs::exists(paths[i]) && !fs::is_regular_file(paths[i])) {
      streams.push_back(i);
    } else {
      files.push_back(prepare_file(paths[i], [&](std::ostream& out) { write(i, out); }));
    }
  }
  // These may block or fail, so they go before any file changes.
  for (const std::size_t i : streams)
    write_stream(paths[i], [&](std::ostream& out) { write(i, out); });
  const IgnoredSignal interrupt(SIGINT), termination(SIGTERM), hang_up(SIGHUP);
  for (const auto& file : files) file->stage();
  for (const auto& file : files) file->commit();
}

}  // namespace roikit::cli
