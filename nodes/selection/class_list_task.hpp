// The part of a task that takes a list for each class of each image.
#pragma once

#include "nodes/selection/plan.hpp"

namespace roikit {

/// What Nms and NmsRotated share: scores [N, C, B], of which those above a threshold compete.
struct ClassLists : TaskDefaults {
  Selection plan;
  Reals boxes, scores;
  int64_t classes;
  float threshold;  ///< NaN if there is none.
  float least;
  RowCounts counts;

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
};

}  // namespace roikit
