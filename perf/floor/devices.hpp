// The memory floor's work on a GPU: read all of one buffer, and write all of another.
#pragma once

#include "runtime/backend.hpp"

namespace roikit::perf {

void read_and_write_on_cuda(Backend& backend, const TensorView& from, const TensorView& to);
void read_and_write_on_opencl(Backend& backend, const TensorView& from, const TensorView& to);

}  // namespace roikit::perf
