// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "roikit/tensor.hpp"

namespace roikit::files {

/// The type that a file's elements are read as.
enum class Numbers {
  as_stored,  ///< Floats of any width become f32; integers i32 or, if they might not fit that, i64.
  reals,      ///< f32.
  wide_reals,  ///< f64.
  integers,    ///< Integers as they are stored. Floats become i64, and must be whole.
};

/// Reads versions 1 to 3, in either byte order and either axis order.
Tensor read_npy(std::istream& in, Numbers numbers = Numbers::as_stored);
Tensor read_npy(const std::filesystem::path& path, Numbers numbers = Numbers::as_stored);

/// What a file holds, from its header and its length alone.
struct NpyContents {
  Shape shape;
  char kind;  ///< 'f', 'i' or 'u'.
  int size;   ///< Of an element, in bytes.

  /// NumPy's name for the type, such as `uint8`.
  std::string dtype() const;
  DataType type_as(Numbers numbers) const;
};
NpyContents peek_npy(const std::filesystem::path& path);

/// Writes a planar tensor of any type but bf16, which NumPy lacks.
void write_npy(std::ostream& out, const TensorView& tensor);

/// Opens a regular file for reading. A pipe or a device could block, or never end.
std::ifstream open_file(const std::filesystem::path& path);

/// From now on, `watcher` is told of each file that `open_file` opens. It is for a program to set
/// at its start, before it has other threads.
void watch_opened_files(void (*watcher)(const std::filesystem::path& path));

}  // namespace roikit::files
