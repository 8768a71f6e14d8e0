// A tensor as a binding's caller has it: any DLPack type, with any strides.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <optional>
#include <string>

#include "roikit/tensor.hpp"

namespace roikit::host {

/// In elements, for each axis.
using Steps = std::array<std::int64_t, Shape::max_rank>;

struct Foreign {
  char* data = nullptr;
  Shape shape;
  Steps steps{};
  DLDataType dtype{};
  Device device = Device::cpu;
  int gpu = -1;  ///< The number of its CUDA device, if its memory belongs to one.

  /// The one place where DLPack is read.
  static Foreign of(const DLTensor& tensor);
  /// A blocked tensor has the shape [N, C / b, H, W, b].
  static Foreign of(const TensorView& view, Device device);

  /// Empty if roikit has no such type.
  std::optional<DataType> type() const;
  /// Refuses a type that roikit lacks.
  DataType known_type() const;
  /// As NumPy spells it.
  std::string type_name() const;
  bool holds_integers() const;

  /// Whether it is dense in that layout. A blocked one is, if it is dense in its five axes.
  bool lies_as(Layout layout) const;
  bool is_aligned() const;
  /// nspc if its strides say so, and otherwise ncsp.
  Layout likely_layout() const;
  /// The layout that its shape has, if it could be a feature map of so many channels in blocks.
  std::optional<Layout> blocked_layout(std::int64_t channels) const;
  /// Its logical shape in a layout. A blocked one's shape holds only the blocks of its `channels`.
  Shape shape_in(Layout layout, std::int64_t channels) const;

  bool may_overlap_itself() const;
};

DLDataType dlpack_type_of(DataType type);

// These three are for host memory.

/// The two have one shape and type.
void copy_elements(const Foreign& from, const Foreign& to);
/// Views may interleave and yet be apart, like two columns of one table.
bool share_memory(const Foreign& a, const Foreign& b);
bool is_same_view(const Foreign& a, const Foreign& b);

}  // namespace roikit::host
