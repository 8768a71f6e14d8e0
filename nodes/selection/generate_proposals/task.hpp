// GenerateProposals as a selection. A list is an image, and its indices go by pixel and then
// anchor.
#pragma once

#include "nodes/selection/packed_rows.hpp"
#include "nodes/selection/plan.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct ProposalTask : TaskDefaults {
  Selection plan;
  float min_size;
  Reals info, anchors, deltas, scores;
  uint32_t anchor_count, pixels;
  int info_size;
  PackedRows rows;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {scores, image * plan.candidates, 1, NAN};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t /*image*/, uint32_t element, float score, Emit emit) const {
    emit(0, element % pixels * anchor_count + element / pixels, score);
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t index) const {
    const Corners d = Corners::at(
        deltas, (image * anchor_count + index % anchor_count) * 4 * pixels + index / anchor_count,
        pixels);
    const float extra = plan.rule.extra;
    return Corners::at(anchors, 4 * int64_t{index})
        .moved_by(d.with_bounded_growth(), extra)
        .clipped_to_numbers(info[image * info_size + 1] - extra, info[image * info_size] - extra);
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    const Corners c = corners(image, index);
    box = Upright::of(c, 0, plan.rule.extra);
    return !(c.x2 - c.x1 + plan.rule.extra < min_size * info[(image + 1) * info_size - 1]) &&
           !(c.y2 - c.y1 + plan.rule.extra < min_size * info[image * info_size + 2]);
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    rows.write(row, image, corners(image, index), score);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const { rows.fill(row); }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    rows.finish(image, kept, total);
  }
};

}  // namespace roikit
