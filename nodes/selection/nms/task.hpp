// Nms as a selection. A list is one class of one image.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct NmsTask : ClassLists {
  NmsParams::Encoding encoding;

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Upright& box) const {
    Corners c = Corners::at(boxes, 4 * box_at(list, index));
    if (encoding == NmsParams::Encoding::centre) c = c.from_centre();
    if (encoding == NmsParams::Encoding::any_corners) c = c.sorted();
    box = Upright::of(c, group_of(index));
    return true;
  }
};

}  // namespace roikit
