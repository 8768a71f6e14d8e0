// Moves a tensor between layouts and precisions. Narrowing rounds to nearest, ties to even.
#pragma once

#include "roikit/node.hpp"

namespace roikit {

/// A primitive with one input and one output. Of the options, `device` and `max_isa` count.
ROIKIT_API Primitive make_reorder(const TensorDesc& from, DataType type, Layout layout,
                                  const Options& options = {});

/// The same in one step, for host memory.
ROIKIT_API Tensor reorder(const TensorView& from, DataType type, Layout layout);

}  // namespace roikit
