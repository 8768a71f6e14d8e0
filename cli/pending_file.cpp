#include "cli/pending_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/fail.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  int number() const { return number_; }
  void reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

 private:
  int number_;
};

void write_to(const fs::path& path, const fs::path& target, std::ios::openmode mode,
              const Writer& write) {
  std::ofstream out(path, std::ios::binary | mode);
  if (!out) refuse_writing(target);
  write(out);
  out.close();
  if (!out) refuse_writing(target);
}

// A new file that takes the target's name in one step. It has no name until it is whole, so that
// even a killed process leaves nothing. Where the file system cannot do that, it has a hidden one.
class Replacement final : public PendingFile {
 public:
  Replacement(const fs::path& target, mode_t mode) : target_(target), real_(behind_links(target)) {
    static int made = 0;
    hidden_ = real_.parent_path() / fmt::format(".roikit.{}.{}.part", getpid(), made++);
    file_.reset(open(real_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    path_ = fmt::format("/proc/self/fd/{}", file_.number());
    if (access(path_.c_str(), W_OK) == 0) return;
    path_ = hidden_;
    file_.reset(open(hidden_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    has_name_ = is_open();
  }
  ~Replacement() override {
    if (has_name_) unlink(hidden_.c_str());
  }

  bool is_open() const { return file_.number() >= 0; }
  bool take_owner_and_mode(const struct stat& old) const {
    return fchown(file_.number(), old.st_uid, old.st_gid) == 0 &&
           fchmod(file_.number(), old.st_mode & ALLPERMS) == 0;
  }
  void fill(const Writer& write) const { write_to(path_, target_, std::ios::trunc, write); }

  void stage() override {
    if (!has_name_ &&
        linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, hidden_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      refuse_writing(target_);
    has_name_ = true;
  }
  void commit() override {
    if (rename(hidden_.c_str(), real_.c_str()) != 0) refuse_writing(target_);
    has_name_ = false;
  }

 private:
  fs::path target_, real_, hidden_, path_;
  Descriptor file_;
  bool has_name_ = false;
};

// New bytes for the very file that is there. They wait in memory, and their room on the disk is
// reserved before the first is written.
class Overwrite final : public PendingFile {
 public:
  Overwrite(const fs::path& target, const Writer& write) : target_(target) {
    std::ostringstream buffer;
    buffer.exceptions(std::ios::badbit);
    write(buffer);
    bytes_ = std::move(buffer).str();
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes_.size() > limit.rlim_cur) {
      errno = EFBIG;
      refuse_writing(target);
    }
    const Descriptor file(open(target.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.number() < 0) refuse_writing(target);
    if (fallocate(file.number(), FALLOC_FL_KEEP_SIZE, 0, std::ssize(bytes_)) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
      refuse_writing(target);
  }

  void commit() override {
    // Opening it for reading too keeps it from being cut, which would give the room back.
    const bool readable = access(target_.c_str(), R_OK) == 0;
    write_to(target_, target_, readable ? std::ios::in : std::ios::trunc,
             [&](std::ostream& out) { out << bytes_; });
    if (truncate(target_.c_str(), std::ssize(bytes_)) != 0) refuse_writing(target_);
  }

 private:
  fs::path target_;
  std::string bytes_;
};

// Whether a new file in its place would lose something: its other names, or its access list. A file
// that is mounted on its own cannot be replaced at all.
bool must_stay(const fs::path& target, const struct stat& status) {
  constexpr uint64_t mount_root =
      0x2000;  // STATX_ATTR_MOUNT_ROOT, which headers before Linux 5.8 lack
  struct statx more {};
  const bool mounted =
      statx(AT_FDCWD, target.c_str(), 0, 0, &more) == 0 && (more.stx_attributes & mount_root) != 0;
  return status.st_nlink != 1 || mounted ||
         getxattr(target.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

}  // namespace

std::unique_ptr<PendingFile> prepare_file(const fs::path& target, const Writer& write) {
  struct stat old {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && must_stay(target, old)) return std::make_unique<Overwrite>(target, write);
  auto file = std::make_unique<Replacement>(target, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (!exists && !file->is_open()) refuse_writing(target);
  // The file may be another user's, or lie in a folder that takes no new ones.
  if (exists && !file->take_owner_and_mode(old)) return std::make_unique<Overwrite>(target, write);
  file->fill(write);
  return file;
}

void write_stream(const fs::path& target, const Writer& write) {
  write_to(target, target, std::ios::trunc, write);
}

fs::path behind_links(const fs::path& path) {
  constexpr int most_links = 40;  // as Linux follows
  fs::path real = fs::absolute(path);
  for (int links = 0; links < most_links; ++links) {
    // This stops at a link to a file that is not there yet.
    real = fs::weakly_canonical(real);
    if (!fs::is_symlink(real)) return real;
    real = real.parent_path() / fs::read_symlink(real);
  }
  errno = ELOOP;
  refuse_writing(path);
}

void refuse_writing(const fs::path& target) {
  const std::string why = std::generic_category().message(errno);
  fail("cannot write {}: {}", target.string(), why);
}

}  // namespace roikit::cli
