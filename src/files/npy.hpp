// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "roikit/tensor.hpp"

namespace roikit::files {

/// Reads versions 1 to 3, in either byte order and either axis order. Floats of any width become
/// f32. Integers become i32 or, if they might not fit that, i64.
Tensor read_npy(std::istream& in);
Tensor read_npy(const std::filesystem::path& path);

/// Writes a planar tensor of f32, i32 or i64.
void write_npy(std::ostream& out, const TensorView& tensor);

/// Opens a regular file for reading. A pipe or a device could block, or never end.
std::ifstream open_file(const std::filesystem::path& path);

}  // namespace roikit::files
