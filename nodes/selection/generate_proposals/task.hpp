// GenerateProposals as a selection. A list is an image, and its indices go by pixel and then
// anchor.
#pragma once

#include "nodes/selection/plan.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct ProposalTask : TaskDefaults {
  Selection plan;
  float min_size;
  DataType count_type;
  Reals info, anchors, deltas, scores;
  uint32_t anchor_count, pixels;
  int info_size;
  float *rois, *roi_scores;
  void* counts;
  int64_t *batch_indices, *count;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {scores, image * plan.candidates, 1, NAN};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t /*image*/, uint32_t element, float score, Emit emit) const {
    emit(0, element % pixels * anchor_count + element / pixels, score);
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t index) const {
    constexpr float largest_delta = 4.135166557F;  // ln 62.5
    Corners d = Corners::at(
        deltas, (image * anchor_count + index % anchor_count) * 4 * pixels + index / anchor_count,
        pixels);
    d.x2 = lesser(largest_delta, d.x2);
    d.y2 = lesser(largest_delta, d.y2);
    const Corners c = Corners::at(anchors, 4 * int64_t{index}).moved_by(d, plan.rule.extra);
    const float right = info[image * info_size + 1] - plan.rule.extra,
                bottom = info[image * info_size] - plan.rule.extra;
    const auto clip = [](float v, float most) {
      return greater(lesser(most, v), 0);
    };  // NaN becomes 0
    return {clip(c.x1, right), clip(c.y1, bottom), clip(c.x2, right), clip(c.y2, bottom)};
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    const Corners c = corners(image, index);
    box = Upright::of(c, 0, plan.rule.extra);
    return !(c.x2 - c.x1 + plan.rule.extra < min_size * info[(image + 1) * info_size - 1]) &&
           !(c.y2 - c.y1 + plan.rule.extra < min_size * info[image * info_size + 2]);
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    corners(image, index).write(rois + 4 * row);
    roi_scores[row] = score;
    batch_indices[row] = image;
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const {
    Corners{}.write(rois + 4 * row);
    roi_scores[row] = 0;
    batch_indices[row] = -1;
  }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    if (counts != nullptr) store_integer(counts, count_type, image, kept);
    if (image == plan.lists - 1) *count = total;
  }
};

}  // namespace roikit
