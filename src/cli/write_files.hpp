// Writes files so that a failure leaves none half done.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <vector>

namespace roikit::cli {

/// Each file gets its name only once all are whole. Missing folders are made.
void write_files(const std::vector<std::filesystem::path>& paths,
                 const std::function<void(std::size_t index, std::ostream& out)>& write);

}  // namespace roikit::cli
