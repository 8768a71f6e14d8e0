// The count of a list of boxes, on a GPU.
#pragma once

#include "nodes/selection/pairwise_iou/overlap.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::pairwise_iou {

/// A count that does not fit is recorded, and then no box is valid.
__device__ inline int64_t checked_count(const BoxLists& lists, int64_t image,
                                        const cuda::FaultRecord& record) {
  const int64_t count = lists.valid(image);
  if (count >= 0 && count <= lists.length) return count;
  if (threadIdx.x == 0) record.write({.kind = Fault::count, .value = count, .limit = lists.length});
  return 0;
}

}  // namespace roikit::pairwise_iou
