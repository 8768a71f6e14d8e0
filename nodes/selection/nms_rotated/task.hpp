// NmsRotated as a selection.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/nms_rotated/overlap.hpp"

namespace roikit {

struct NmsRotatedTask : ClassLists {
  using Box = Rotated;

  bool clockwise;
  DataType index_type;
  void *selected, *valid;
  float* selected_scores;
  int64_t* count;

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Rotated& box) const {
    const int64_t at = 5 * box_at(list, index);
    box = Rotated::of(boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3],
                      clockwise ? boxes[at + 4] : -boxes[at + 4]);
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t list, uint32_t index, float score) const {
    const int64_t values[3] = {list / classes, list % classes, index};
    for (int i = 0; i < 3; ++i) {
      store_integer(selected, index_type, 3 * row + i, values[i]);
      selected_scores[3 * row + i] = i == 2 ? score : static_cast<float>(values[i]);
    }
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const {
    for (int i = 0; i < 3; ++i) {
      store_integer(selected, index_type, 3 * row + i, -1);
      selected_scores[3 * row + i] = 0;
    }
  }
  ROIKIT_HOST_DEVICE void finish(int64_t /*merge*/, int64_t /*count*/, int64_t total) const {
    store_integer(valid, index_type, 0, total);
    *count = total;
  }
};

}  // namespace roikit
