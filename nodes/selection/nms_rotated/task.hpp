// NmsRotated as a selection.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/nms_rotated/overlap.hpp"

namespace roikit {

struct NmsRotatedTask : ClassLists {
  using Box = Rotated;

  bool clockwise;

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Rotated& box) const {
    const int64_t at = 5 * box_at(list, index);
    box = Rotated::of(boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3],
                      clockwise ? boxes[at + 4] : -boxes[at + 4]);
    return true;
  }
};

}  // namespace roikit
