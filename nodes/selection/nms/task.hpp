// Nms as a selection. A list is one class of one image.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct NmsTask : ClassLists {
  NmsParams::Encoding encoding;
  const void* groups;
  DataType group_type;
  int columns;  ///< 3 for image, class and box, or 1 for the box.
  int64_t *selected, *count;

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Upright& box) const {
    Corners c = Corners::at(boxes, 4 * box_at(list, index));
    if (encoding == NmsParams::Encoding::centre) c = c.from_centre();
    if (encoding == NmsParams::Encoding::any_corners) c = c.sorted();
    box = Upright::of(c, groups == nullptr ? 0 : load_integer(groups, group_type, index));
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t list, uint32_t index, float /*score*/) const {
    selected[row * columns + columns - 1] = index;
    if (columns == 1) return;
    selected[row * columns] = list / classes;
    selected[row * columns + 1] = list % classes;
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const {
    for (int i = 0; i < columns; ++i) selected[row * columns + i] = -1;
  }
  ROIKIT_HOST_DEVICE void finish(int64_t /*merge*/, int64_t /*count*/, int64_t total) const {
    *count = total;
  }
};

}  // namespace roikit
