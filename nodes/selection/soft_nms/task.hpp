// SoftNms as a selection. The keys that its walks leave hold the decayed scores.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/soft_nms/decay.hpp"

namespace roikit {

class SoftWalkOnCpu;
class SoftWalkOnGpu;

struct SoftNmsTask : ClassLists {
  using WalkOnCpu = SoftWalkOnCpu;
  using WalkOnGpu = SoftWalkOnGpu;

  Decay decay;

  ROIKIT_HOST_DEVICE Corners corners(int64_t list, uint32_t index) const {
    return decay.corners(boxes, box_at(list, index));
  }
};

}  // namespace roikit
