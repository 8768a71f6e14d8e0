// TopDetections as a selection: that of SelectDetections, with nothing to suppress.
#pragma once

#include "nodes/selection/select_detections/task.hpp"

namespace roikit {

struct TopTask : SelectTask {
  bool has_softmax;   ///< The scan then has one element for each box.
  Reals image_sizes;  ///< Null if boxes stay as they are.

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    if (!has_softmax) return SelectTask::scan(image);
    return {scores.values, scores.at(image, 0), scores.box_step, NAN};
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float value, Emit emit) const {
    if (!has_softmax) return SelectTask::offer(image, element, value, emit);
    // Equal scores keep the boxes in their order.
    const Best best = best_of(image, element);
    if (best.score > threshold) emit(0, element * classes + best.of_class, 0);
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    Corners box = corners(image, index);
    if (image_sizes.data != nullptr) {
      const float height = image_sizes[2 * image], width = image_sizes[2 * image + 1];
      box = {box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height};
    }
    write_as(row, image, index, has_softmax ? best_of(image, index / classes).score : score, box);
  }

 private:
  struct Best {
    uint32_t of_class;
    float score;
  };

  // The last class means no object: it is in the softmax, but never the best.
  ROIKIT_HOST_DEVICE Best best_of(int64_t image, uint32_t box) const {
    const auto logit = [&](uint32_t own) { return scores.values[scores.at(image, box) + own]; };
    uint32_t best = 0;
    for (uint32_t own = 1; own + 1 < classes; ++own) best = logit(own) > logit(best) ? own : best;
    const float highest = greater(logit(best), logit(classes - 1));
    float sum = 0;
    for (uint32_t own = 0; own < classes; ++own) sum += exp_of_gap(logit(own) - highest);
    return {best, exp_of_gap(logit(best) - highest) / sum};
  }
};

}  // namespace roikit
