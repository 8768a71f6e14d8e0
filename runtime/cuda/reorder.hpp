// Reorders on the GPU.
#pragma once

#include "runtime/cuda/stream.hpp"

namespace roikit::cuda {

void enqueue_reorder(const Stream& stream, const TensorView& from, const TensorView& to);

}  // namespace roikit::cuda
