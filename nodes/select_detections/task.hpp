// SelectDetections as a selection. A list is an image, whose classes are groups, so that it can
// stop at the image's limit. An index is `box * classes + class`.
#pragma once

#include "nodes/common/selection/plan.hpp"
#include "roikit/heads.hpp"

namespace roikit {

/// Where numbers of a box lie in a tensor.
struct BoxFields {
  Reals values;
  int64_t first, image_step, box_step, step;

  ROIKIT_HOST_DEVICE int64_t at(int64_t image, uint32_t box) const {
    return first + image * image_step + box * box_step;
  }
};

struct SelectTask : TaskDefaults {
  Selection plan;
  SelectDetectionsParams params;
  BoxFields boxes, scores;
  uint32_t box_count, classes;
  bool has_objectness;  ///< Just before the scores, which it multiplies.
  float least;
  int32_t *counts, *out_classes, *out_indices;
  float *out_boxes, *out_scores;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {scores.values, scores.at(image, 0) - (has_objectness ? 1 : 0),
            has_objectness ? scores.box_step : 1, least};
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float value, Emit emit) const {
    if (!has_objectness) {
      const bool by_box = scores.step == 1;
      const uint32_t major = element / (by_box ? classes : box_count),
                     minor = element % (by_box ? classes : box_count);
      return consider(image, by_box ? major : minor, by_box ? minor : major, value, 1, emit);
    }
    if (!(value > params.score_threshold)) return;
    const int64_t first = scores.at(image, element);
    for (uint32_t own = 0; own < classes; ++own)
      consider(image, element, own, scores.values[first + own] * value, value, emit);
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t index) const {
    const Corners c = Corners::at(boxes.values, boxes.at(image, index / classes), boxes.step);
    return params.centres ? c.from_centre() : c;
  }
  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    box = Upright::of(corners(image, index), params.across_classes ? 0 : index % classes);
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    corners(image, index).write(out_boxes + 4 * row);
    out_scores[row] = score;
    out_classes[row] = static_cast<int32_t>(index % classes);
    out_indices[row] = static_cast<int32_t>(index / classes);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const {
    Corners{}.write(out_boxes + 4 * row);
    out_scores[row] = 0;
    out_classes[row] = out_indices[row] = -1;
  }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t count, int64_t /*total*/) const {
    counts[image] = static_cast<int32_t>(count);
  }

 private:
  template <class Emit>
  ROIKIT_HOST_DEVICE void consider(int64_t image, uint32_t box, uint32_t own, float value,
                                   float factor, Emit& emit) const {
    const float score = params.logits ? same_sigmoid(value) : value;
    if (!(score > params.score_threshold) || static_cast<int>(own) == params.background) return;
    // Starting beside the class finds a better one soon, however the scores run.
    for (uint32_t step = 1; step < classes && params.best_class_only; ++step) {
      const uint32_t other = own + step < classes ? own + step : own + step - classes;
      const float rival = scores.values[scores.at(image, box) + other * scores.step] * factor;
      if (static_cast<int>(other) != params.background &&
          (rival > value || (rival == value && other < own)))
        return;
    }
    emit(0, box * classes + own, score);
  }
};

}  // namespace roikit
