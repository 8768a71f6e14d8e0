// One output, made ready beside the file that it will replace.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>

namespace roikit::cli {

using Writer = std::function<void(std::ostream& out)>;

/// Until `commit`, the target is as it was, and destroying this leaves nothing behind.
class PendingFile {
 public:
  virtual ~PendingFile() = default;
  /// The last step that can fail for lack of room.
  virtual void stage() {}
  virtual void commit() = 0;
};

/// `target` is a regular file, nothing yet, or a link to either.
std::unique_ptr<PendingFile> prepare_file(const std::filesystem::path& target, const Writer& write);

/// Writes at once, as a pipe or a device needs.
void write_stream(const std::filesystem::path& target, const Writer& write);

/// The absolute path that writing to `path` would reach, which need not exist.
std::filesystem::path behind_links(const std::filesystem::path& path);

/// Throws an Error with the reason in `errno`.
[[noreturn]] void refuse_writing(const std::filesystem::path& target);

}  // namespace roikit::cli
