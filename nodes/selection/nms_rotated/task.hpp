// NmsRotated as a selection.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/rotated_overlap.hpp"

namespace roikit {

struct NmsRotatedTask : ClassLists {
  using Box = Rotated;

  double radians;  ///< Clockwise, of an angle of 1.

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Rotated& box) const {
    const int64_t at = 5 * box_at(list, index);
    box = Rotated::of(boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3],
                      radians * boxes[at + 4], group_of(index));
    return true;
  }
};

}  // namespace roikit
