// An array that Python has exported, seen in roikit's terms.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "roikit/roikit.hpp"

namespace roikit::python {

namespace nb = nanobind;

struct Array {
  /// `exported` is a DLPack capsule or producer. A tuple of one holds the bits of bf16.
  Array(nb::handle exported, std::string_view what, bool writable = false);

  /// Whether it is dense and aligned in that layout. A blocked one is [N, C / b, H, W, b].
  bool lies_as(Layout layout) const;
  /// `channels` are those of a blocked array, whose shape has only their blocks.
  TensorView view(Layout layout, std::int64_t channels, std::string_view what) const;

  nb::ndarray<nb::ro> memory;
  Shape shape;
  DataType type = DataType::f32;
  Device device = Device::cpu;
};

/// The channels in a block of the layout, or 0.
inline int block_of(Layout layout) {
  return layout == Layout::nChw8c ? 8 : layout == Layout::nChw16c ? 16 : 0;
}

/// The shape of the array that holds such a tensor.
nb::tuple array_shape(const TensorDesc& desc);

/// A DLPack capsule that shares a host tensor in ncsp or nspc.
nb::object capsule_of(const Tensor& tensor);

/// The same memory as a DLPack producer, with bf16 and u16 exchanged if `exchange` is set.
nb::object reexport(nb::handle exported, bool exchange);
/// Whether a DLPack producer says that its own memory may be written. The oldest protocol cannot.
bool is_writable(nb::handle producer);
bool holds_bf16(nb::handle exported);

}  // namespace roikit::python
