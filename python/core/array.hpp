// An array that Python has exported, and the DLPack steps that Python cannot take by itself.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "runtime/host/foreign.hpp"

namespace roikit::python {

namespace nb = nanobind;

/// An export of u16 that holds the bits of bf16, for libraries that have no such type.
struct Bf16Bits {
  nb::object exported;
};

struct Array {
  /// `exported` is a DLPack capsule or producer, or Bf16Bits.
  Array(nb::handle exported, std::string_view what, bool writable = false);

  nb::ndarray<nb::ro> memory;  ///< Keeps it alive.
  host::Foreign tensor;
};

nb::tuple tuple_of(const Shape& shape);

/// The same memory as a DLPack producer, with bf16 and u16 exchanged if `exchange` is set.
nb::object reexport(nb::handle exported, bool exchange);

/// Whether a DLPack producer says that its own memory may be written. The oldest protocol cannot.
bool is_writable(nb::handle producer);

bool holds_bf16(nb::handle exported);

}  // namespace roikit::python
