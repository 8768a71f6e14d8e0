// Remembers the files that the program reads, so that it writes over none of them.
#pragma once

#include <filesystem>
#include <optional>

namespace roikit::cli {

void remember_read(const std::filesystem::path& path);

/// The name under which `path` was read, if it was. Links, hard ones too, are seen through.
std::optional<std::filesystem::path> read_as(const std::filesystem::path& path);

}  // namespace roikit::cli
