// The part of a task that takes a list for each class of each image.
#pragma once

#include "nodes/selection/plan.hpp"

namespace roikit {

/// Where the kept boxes go. Only OpenVINO's forms have `scores` and `valid`.
struct SelectedRows {
  DataType index_type;
  int columns;  ///< 3 for image, class and box, or 1 for the box.
  void *indices, *valid;
  float* scores;
  int64_t* count;
  float* boxes;  ///< In one list, each kept box with its score may be written too.
  int numbers;   ///< Of a box there.
};

/// What Nms, NmsRotated and SoftNms share: scores [N, C, B], of which those above a threshold
/// compete.
struct ClassLists : TaskDefaults {
  Selection plan;
  Reals boxes, scores;
  int64_t classes;
  float threshold;  ///< NaN if there is none.
  float least;
  RowCounts counts;
  SelectedRows selected;
  const void* groups;  ///< Of one list's boxes, if they have any.
  DataType group_type;

  ROIKIT_HOST_DEVICE int64_t group_of(uint32_t box) const {
    return groups == nullptr ? 0 : load_integer(groups, group_type, box);
  }

  ROIKIT_HOST_DEVICE Scan scan(int64_t list) const {
    return {scores, list * plan.candidates, 1, least};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t list, uint32_t box, float score, Emit emit) const {
    if (score <= threshold) return;
    if (counts.size == 0 || is_counted_in(counts, list / classes, box, plan.candidates, emit))
      emit(0, box, score);
  }
  ROIKIT_HOST_DEVICE int64_t box_at(int64_t list, uint32_t index) const {
    return int64_t{static_cast<uint32_t>(list) / static_cast<uint32_t>(classes)} * plan.candidates +
           index;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t list, uint32_t index, float score) const {
    if (selected.boxes != nullptr) {
      const int numbers = selected.numbers;
      for (int i = 0; i <= numbers; ++i)
        selected.boxes[row * (numbers + 1) + i] =
            i < numbers ? boxes[int64_t{index} * numbers + i] : score;
    }
    if (selected.columns == 1)
      return store_integer(selected.indices, selected.index_type, row, index);
    const int64_t image = static_cast<uint32_t>(list) / static_cast<uint32_t>(classes);
    const int64_t values[3] = {image, list - image * classes, index};
    for (int i = 0; i < 3; ++i) {
      store_integer(selected.indices, selected.index_type, 3 * row + i, values[i]);
      if (selected.scores != nullptr)
        selected.scores[3 * row + i] = i == 2 ? score : static_cast<float>(values[i]);
    }
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const {
    for (int i = 0; selected.boxes != nullptr && i <= selected.numbers; ++i)
      selected.boxes[row * (selected.numbers + 1) + i] = 0;
    for (int64_t i = row * selected.columns; i < (row + 1) * selected.columns; ++i) {
      store_integer(selected.indices, selected.index_type, i, -1);
      if (selected.scores != nullptr) selected.scores[i] = 0;
    }
  }
  ROIKIT_HOST_DEVICE void finish(int64_t /*merge*/, int64_t /*count*/, int64_t total) const {
    if (selected.valid != nullptr) store_integer(selected.valid, selected.index_type, 0, total);
    *selected.count = total;
  }
};

}  // namespace roikit
