// Writes files as `cp` does, but so that a failure leaves the old ones.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string_view>
#include <vector>

namespace roikit::cli {

/// Refuses a name with another ending than `extension`, which is in lower case. A forgotten
/// argument then cannot make a user's file the output.
void check_extension(std::string_view flag, const std::filesystem::path& path,
                     std::string_view extension);

/// Refuses a file that the program has read, a folder, a read-only file, and two names of one file.
void check_targets(const std::vector<std::filesystem::path>& paths);

/// Checks the targets, and changes no file until all are ready. Missing folders are made. A file
/// that is there keeps its mode, owner and links, and a pipe or a device is written to.
void write_files(const std::vector<std::filesystem::path>& paths,
                 const std::function<void(std::size_t index, std::ostream& out)>& write);

}  // namespace roikit::cli
