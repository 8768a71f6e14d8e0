// Concat, as the other files of this folder see it.
#pragma once

#include "base/arithmetic.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// An axis that may count from the end, as one that does not.
inline int axis_in(const Shape& shape, int axis) { return axis < 0 ? axis + shape.rank() : axis; }

/// Calls `copy(to, its pitch, from, bytes in a row, rows)` for each input that has elements.
template <class Copy>
void for_parts(const Call& call, int axis, Copy copy) {
  const TensorView& joined = call.outputs[0];
  int64_t rows = 1;
  for (int i = 0; i < axis; ++i) rows *= joined.shape()[i];
  auto* to = joined.data<std::byte>();
  for (const TensorView& part : call.inputs) {
    if (part.shape().elements() == 0) continue;
    const std::size_t width = part.desc().bytes() / rows;
    copy(to, joined.desc().bytes() / rows, part.data<const std::byte>(), width, rows);
    to += width;
  }
}

std::unique_ptr<Kernel> make_cuda_concat(int axis, const std::string& label);

}  // namespace roikit
