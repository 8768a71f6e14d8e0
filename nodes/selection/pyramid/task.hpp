// A pyramid's stage as a selection.
#pragma once

#include <cfloat>

#include "nodes/selection/heads/shortlists.hpp"
#include "nodes/selection/heads/softmax.hpp"
#include "nodes/selection/packed_rows.hpp"

namespace roikit {

struct ImageAnchors {
  Reals values;
  int64_t image_step;  ///< 0 if all images have the same.

  ROIKIT_HOST_DEVICE Corners at(int64_t image, uint32_t anchor) const {
    return Corners::at(values, image * image_step + 4 * int64_t{anchor});
  }
};

/// Where each score has a sigmoid of its own. A list is an image, whose groups are its levels for
/// proposals, and otherwise its classes. Candidates rank by their logit, so the sigmoid is taken
/// only of those that are written. FCOS's rank by their score.
struct SigmoidTask : ShortlistedTask<SigmoidTask> {
  bool makes_proposals, is_fcos;
  float min_size, least_distance;  ///< The second is FCOS's.
  ImageAnchors anchors;
  BoxCoder coder;
  PackedRows rows;

  ROIKIT_HOST_DEVICE int64_t checks() const { return coder.sizes.rows; }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t check) const { return coder.sizes.fault_of(check); }

  /// FCOS's score is at most the root of its class's sigmoid.
  ROIKIT_HOST_DEVICE float least_value(float bar) const {
    if (!is_fcos) return bar;
    constexpr double for_rounding = 1 - 1e-5;
    const double sigmoid = lesser(double{bar} * bar, 1) * for_rounding;
    return sigmoid < FLT_MIN ? -INFINITY : static_cast<float>(log(sigmoid / (1 - sigmoid)));
  }

  ROIKIT_HOST_DEVICE Key key_at(int64_t image, int level, uint32_t channel, uint32_t pixel,
                                float value, float bar) const {
    const HeadLevel& own = maps.levels[level];
    if (is_fcos) {
      const float centerness = own.centerness.at(image, channel / maps.classes, pixel);
      value = sqrtf(same_sigmoid(value) * same_sigmoid(centerness));
    }
    const uint32_t first_of_cell = own.first_anchor + pixel * own.cell_anchors;
    return value >= bar ? key_of(value, first_of_cell * maps.classes + channel) : 0;
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t anchor,
                                     const AnchorPlace& place) const {
    const Corners a = anchors.at(image, anchor), d = maps.deltas_at(image, place);
    if (!is_fcos) return coder.decoded(image, a, d);
    // The deltas are the sides' distances from the centre, in anchors.
    const float x = (a.x1 + a.x2) / 2, y = (a.y1 + a.y2) / 2;
    const float width = a.x2 - a.x1, height = a.y2 - a.y1;
    const auto relu = [&](float v) { return greater(least_distance, v); };
    return coder.clipped(image, {x - relu(d.x1) * width, y - relu(d.y1) * height,
                                 x + relu(d.x2) * width, y + relu(d.y2) * height});
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    const uint32_t anchor = index / maps.classes;
    const AnchorPlace place = maps.place_of(anchor);
    box = Upright::of(corners(image, anchor, place),
                      makes_proposals ? place.level : index % maps.classes);
    return !makes_proposals || has_sides_of(box.bounds, min_size);
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float rank) const {
    const uint32_t anchor = index / maps.classes;
    rows.write(row, image, corners(image, anchor, maps.place_of(anchor)),
               is_fcos ? rank : same_sigmoid(rank), index % maps.classes);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const { rows.fill(row); }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    rows.finish(image, kept, total);
  }
};

/// A list is one class of one image, and its indices are anchors.
struct SsdTask : TaskDefaults {
  using FirstStepOnCpu = SoftmaxStep<Device::cpu>;
  using FirstStepOnGpu = SoftmaxStep<Device::cuda>;

  Selection plan;
  SoftmaxTiles tiles;
  ImageAnchors anchors;
  BoxCoder coder;
  PackedRows rows;

  ROIKIT_HOST_DEVICE int64_t checks() const { return coder.sizes.rows; }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t check) const { return coder.sizes.fault_of(check); }

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const { return tiles.scan(image); }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t /*image*/, uint32_t element, float score, Emit emit) const {
    const SoftmaxTiles::Scored scored = tiles.scored_at(element);
    emit(scored.of_class, scored.anchor, score);
  }

  ROIKIT_HOST_DEVICE uint32_t image_of(int64_t list) const {
    return static_cast<uint32_t>(list) / tiles.maps.classes;
  }
  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t anchor) const {
    return coder.decoded(image, anchors.at(image, anchor),
                         tiles.maps.deltas_at(image, tiles.maps.place_of(anchor)));
  }
  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t anchor, Upright& box) const {
    box = Upright::of(corners(image_of(list), anchor));
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t list, uint32_t anchor, float score) const {
    const int64_t image = image_of(list);
    rows.write(row, image, corners(image, anchor), score, list - image * tiles.maps.classes);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const { rows.fill(row); }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    rows.finish(image, kept, total);
  }
};

}  // namespace roikit
