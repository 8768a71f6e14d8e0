#include "src/cli/write_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <list>

#include "jit/base/fail.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

// A file that has no name until it is whole, so that even a killed process leaves nothing. Where
// the file system cannot do that, it has a hidden name.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        hidden_(target.parent_path() /
                fmt::format(".{}.{}.part", target.filename().string(), getpid())),
        nameless_(
            open((target.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)),
        path_(fmt::format("/proc/self/fd/{}", nameless_)) {
    if (access(path_.c_str(), W_OK) != 0) path_ = hidden_;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (nameless_ >= 0) close(nameless_);
    unlink(hidden_.c_str());
  }

  const fs::path& path() const { return path_; }
  [[noreturn]] void refuse() const {
    fail("cannot write {}: {}", target_.string(), std::generic_category().message(errno));
  }
  void name() const {
    if (path_ != hidden_ &&
        linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, hidden_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      refuse();
  }
  void publish() const {
    if (rename(hidden_.c_str(), target_.c_str()) != 0) refuse();
  }

 private:
  fs::path target_, hidden_;
  int nameless_;
  fs::path path_;
};

}  // namespace

void write_files(const std::vector<fs::path>& paths,
                 const std::function<void(std::size_t, std::ostream&)>& write) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error like a full disk
  std::list<Draft> drafts;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::path folder = path.parent_path();
    if (!folder.empty()) fs::create_directories(folder, error);
    if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
    // Renaming would replace a device or a pipe, and fail on a folder.
    if (fs::exists(path) && !fs::is_regular_file(path))
      fail("{} is there; it must be a regular file", path.string());
    std::ofstream out(drafts.emplace_back(path).path(), std::ios::binary);
    write(drafts.size() - 1, out);
    out.close();
    if (!out) drafts.back().refuse();
  }
  // All that is left is to give them their names, which must not stop halfway.
  const auto on_interrupt = std::signal(SIGINT, SIG_IGN),
             on_termination = std::signal(SIGTERM, SIG_IGN);
  for (const Draft& draft : drafts) draft.name();
  for (const Draft& draft : drafts) draft.publish();
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_termination);
}

}  // namespace roikit::cli
