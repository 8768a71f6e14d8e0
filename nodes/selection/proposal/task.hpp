// Proposal from one map, as a selection. A list is an image, and its indices are anchors.
//
// The first half of the map's channels score the background, and the second half the objects. In
// TensorFlow's form a box has y before x throughout, so there `x` and `right` go down the picture.
#pragma once

#include "nodes/selection/heads/shortlists.hpp"
#include "roikit/stages.hpp"

namespace roikit {

struct MapProposalTask : ShortlistedTask<MapProposalTask> {
  using Form = ProposalParams::Form;
  /// Usual models have 9 to 15. They travel in a GPU kernel's arguments, of 4 KiB at most.
  static constexpr int most_cell_anchors = 96;

  Corners first_cell[most_cell_anchors];
  Form form;
  uint32_t width;
  int64_t stride;
  float min_size, centre_divisor, size_divisor;
  bool logits, clip_before, clip_after, normalize;
  ImageFacts info;
  float *rois, *roi_scores;
  int64_t *counts, *batch_indices;

  ROIKIT_HOST_DEVICE int64_t checks() const { return info.rows; }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t check) const { return info.fault_of(check); }

  /// The rank of the score 0, which a small box gets. Logits rank by their difference.
  ROIKIT_HOST_DEVICE float rank_of_zero() const { return logits ? -INFINITY : 0; }

  ROIKIT_HOST_DEVICE float least_value(float bar) const {
    return logits || bar <= 0 ? -INFINITY : bar;
  }

  [[gnu::flatten]] ROIKIT_HOST_DEVICE Key key_at(int64_t image, int /*level*/, uint32_t channel,
                                                 uint32_t pixel, float value, float bar) const {
    const uint32_t in_cell = channel - first_channel;
    if (logits) value -= maps.levels[0].scores.at(image, in_cell, pixel);
    if (std::isnan(value) || greater(value, rank_of_zero()) < bar) return 0;
    if (min_size > 0 && is_small(image, {0, pixel, in_cell})) value = rank_of_zero();
    return value >= bar ? key_of(value, pixel * first_channel + in_cell) : 0;
  }

  ROIKIT_HOST_DEVICE float side(int64_t image, int column) const {
    const float size = info.at(image, column);
    return form == Form::opencv ? truncf(size) : size;
  }
  ROIKIT_HOST_DEVICE float right(int64_t image) const {
    return side(image, form == Form::tensorflow ? 0 : 1);
  }
  ROIKIT_HOST_DEVICE float bottom(int64_t image) const {
    return side(image, form == Form::tensorflow ? 1 : 0);
  }

  ROIKIT_HOST_DEVICE Corners anchor_at(int64_t image, const AnchorPlace& place) const {
    const auto row = place.pixel / width;
    const auto down = static_cast<float>(row * stride),
               across = static_cast<float>(place.pixel % width * stride);
    const bool is_tensorflow = form == Form::tensorflow;
    const float x = is_tensorflow ? down : across, y = is_tensorflow ? across : down;
    const Corners first = first_cell[place.in_cell];
    const Corners box{x + first.x1, y + first.y1, x + first.x2, y + first.y2};
    return is_tensorflow ? box.clipped_to_numbers(right(image), bottom(image)) : box;
  }
  ROIKIT_HOST_DEVICE Corners deltas_at(int64_t image, const AnchorPlace& place) const {
    const Corners d = maps.deltas_at(image, place);
    return {d.x1 / centre_divisor, d.y1 / centre_divisor, d.x2 / size_divisor, d.y2 / size_divisor};
  }
  ROIKIT_HOST_DEVICE Corners corners(int64_t image, const AnchorPlace& place) const {
    const float extra = plan.rule.extra;
    const Corners box = anchor_at(image, place).stretched_by(deltas_at(image, place), extra);
    return clip_before ? box.clipped_to_numbers(right(image) - extra, bottom(image) - extra) : box;
  }

  /// At most the side that a box has on one axis, with no exp: that is at least 1 + `growth`.
  ROIKIT_HOST_DEVICE float side_at_least(float low, float high, float shift, float growth,
                                         float picture) const {
    // Up to that many pixels, the margin covers all rounding.
    constexpr float most_pixels = 1 << 20, margin = 1;
    const float side = high - low + plan.rule.extra, centre = low + side / 2 + shift * side;
    if (!(side >= 0 && side < most_pixels && fabsf(centre) < most_pixels)) return -INFINITY;
    const float half = (1 + growth) * side / 2;
    return lesser(picture, centre + half) - greater(0.F, centre - half) - margin;
  }

  /// The last column is the scale of x, and the third that of y.
  ROIKIT_HOST_DEVICE bool is_small(int64_t image, const AnchorPlace& place) const {
    const float least_x = min_size * info.at(image, info.columns - 1),
                least_y = min_size * info.at(image, 2);
    const Corners a = anchor_at(image, place), d = deltas_at(image, place);
    if (side_at_least(a.x1, a.x2, d.x1, d.x2, right(image)) >= least_x &&
        side_at_least(a.y1, a.y2, d.y1, d.y2, bottom(image)) >= least_y)
      return false;
    const Corners box = corners(image, place);
    return !(box.x2 - box.x1 + plan.rule.extra >= least_x &&
             box.y2 - box.y1 + plan.rule.extra >= least_y);
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t anchor, Upright& box) const {
    box = Upright::of(corners(image, maps.place_of(anchor)), 0, plan.rule.extra);
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t anchor, float rank) const {
    Corners box = corners(image, maps.place_of(anchor));
    const float x = right(image), y = bottom(image);
    if (clip_after) box = box.clipped_to_numbers(x, y);
    if (normalize) box = {box.x1 / x, box.y1 / y, box.x2 / x, box.y2 / y};
    rois[5 * row] = static_cast<float>(image);
    box.write(rois + 5 * row + 1);
    roi_scores[row] = logits ? same_sigmoid(rank) : rank;
    batch_indices[row] = image;
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool first) const {
    rois[5 * row] = first && form != Form::opencv ? -1 : 0;
    Corners{}.write(rois + 5 * row + 1);
    roi_scores[row] = 0;
    batch_indices[row] = -1;
  }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t /*total*/) const {
    if (image < maps.images) counts[image] = kept;
  }
};

}  // namespace roikit
