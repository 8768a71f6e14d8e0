// SelectDetections as a selection. A list is an image, whose classes are groups, so that it can
// stop at the image's limit. An index is `box * classes + class`.
#pragma once

#include "nodes/selection/image_rows.hpp"
#include "nodes/selection/plan.hpp"
#include "nodes/selection/select_detections/formats.hpp"

namespace roikit {

/// Where some numbers of each box lie in a tensor.
struct BoxFields {
  Reals values;
  int64_t first, image_step, box_step, step;

  ROIKIT_HOST_DEVICE int64_t at(int64_t image, uint32_t box) const {
    return first + image * image_step + box * box_step;
  }
};

/// Classes as bits, since a GPU gets a task by value, in at most 4 KiB.
struct ClassSet {
  static constexpr uint32_t capacity = 8192;
  bool is_all = true;
  uint32_t bits[capacity / 32];

  ROIKIT_HOST_DEVICE bool has(uint32_t own) const {
    return is_all || (own < capacity && (bits[own / 32] >> own % 32 & 1) != 0);
  }
};

/// No logit below this has a sigmoid above the threshold.
inline float least_logit(float threshold) {
  if (threshold <= 0) return -INFINITY;
  const double safe = lesser(threshold, 1.F) * (1 - 1e-6);
  return static_cast<float>(std::log(safe / (1 - safe))) - 1e-4F;
}

struct SelectTask : TaskDefaults {
  static constexpr bool offers_best_of = true;  ///< See `Collector` in cpu.hpp.

  enum class Scores {
    by_class,
    after_objectness,    ///< That lies just before them, and multiplies them.
    one_with_its_class,  ///< The row is a finished detection, and `classes` is 1.
  };

  Selection plan;
  BoxFields boxes, scores, extras;
  Scores kind;
  int64_t class_step;  ///< From one class's box to the next's; 0 if they share one.
  uint32_t box_count, classes, class_limit;
  bool centres, any_corners, logits, best_class_only, across_classes;
  bool checks_scores;  ///< A YOLO tensor's must be in [0, 1], or else they are not scores.
  int background;
  float threshold, least;
  ClassSet wanted;
  RowCounts valid_boxes;
  ImageRows rows;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {.values = scores.values,
            .first = scores.at(image, 0) - (kind == Scores::after_objectness ? 1 : 0),
            .step = kind == Scores::by_class ? 1 : scores.box_step,
            .least = checks_scores ? lesser(least, 1) : least,
            .suspect_below = checks_scores ? -score_slack : -INFINITY};
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float value, Emit emit) const {
    if (kind == Scores::by_class) {
      const bool by_box = scores.step == 1 && box_count > 1;
      const auto run = static_cast<uint32_t>(by_box ? scores.box_step : box_count);
      const uint32_t box = by_box ? element / run : element % run;
      const uint32_t own = by_box ? element % run : element / run;
      // A scan of rows also meets the columns between their scores.
      if (own < classes && is_counted_in(valid_boxes, image, box, box_count, emit) &&
          is_score(box, 4 + own, value, emit))
        consider(image, box, own, value, 1, emit);
      return;
    }
    if (!is_score(element, 4, value, emit) || !(value > threshold)) return;
    const int64_t first = scores.at(image, element);
    if (kind == Scores::one_with_its_class) {
      const float own = scores.values[first + 1];
      if (!(own >= 0 && own < static_cast<float>(class_limit) && own == floorf(own)))
        return emit.refuse({Fault::class_id, element, bits_as<uint32_t>(own), class_limit});
      // Equal scores keep the rows in their order.
      if (wanted.has(static_cast<uint32_t>(own))) emit(0, element, 0);
      return;
    }
    for (uint32_t own = 0; own < classes; ++own) {
      const float score = scores.values[first + own];
      if (is_score(element, 5 + own, score, emit))
        consider(image, element, own, score * value, value, emit);
    }
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t index) const {
    const int64_t first = boxes.at(image, index / classes) + index % classes * class_step;
    const Corners c = Corners::at(boxes.values, first, boxes.step);
    return centres ? c.from_centre() : c;
  }
  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    const Corners c = corners(image, index);
    box = Upright::of(any_corners ? c.sorted() : c, across_classes ? 0 : index % classes);
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    write_as(row, image, index, score, corners(image, index));
  }
  ROIKIT_HOST_DEVICE void write_as(int64_t row, int64_t image, uint32_t index, float score,
                                   const Corners& own) const {
    const uint32_t box = index / classes;
    auto of_class = static_cast<int32_t>(index % classes);
    if (kind == Scores::one_with_its_class) {
      score = scores.values[scores.at(image, box)];
      of_class = static_cast<int32_t>(scores.values[scores.at(image, box) + 1]);
    }
    rows.write(row, own, score, of_class, static_cast<int32_t>(box),
               [&](uint32_t column) { return extra(image, box, column); });
  }
  ROIKIT_HOST_DEVICE float extra(int64_t image, uint32_t box, uint32_t column) const {
    return extras.values[extras.at(image, box) + column * extras.step];
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const { rows.fill(row); }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t count, int64_t /*total*/) const {
    rows.counts[image] = static_cast<int32_t>(count);
  }

 private:
  template <class Emit>
  ROIKIT_HOST_DEVICE bool is_score(uint32_t box, uint32_t channel, float value, Emit& emit) const {
    const bool strays = checks_scores && (value < -score_slack || value > 1 + score_slack);
    if (strays) emit.refuse({Fault::score, box, bits_as<uint32_t>(value), channel});
    return !strays;
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void consider(int64_t image, uint32_t box, uint32_t own, float value,
                                   float factor, Emit& emit) const {
    const float score = logits ? same_sigmoid(value) : value;
    if (!(score > threshold) || static_cast<int>(own) == background || !wanted.has(own)) return;
    // A box's best class is a candidate if any is. So the CPU need not look at the others, which
    // lie far apart, unless the best is judged by its logit or may be an unwanted one.
    if constexpr (requires { emit.places; }) {
      if (best_class_only && !logits && wanted.is_all)
        return emit.best_of(box, classes, box * classes + own, score);
    }
    if (!best_class_only || is_best(image, box, own, value, factor))
      emit(0, box * classes + own, score);
  }

  ROIKIT_HOST_DEVICE bool is_best(int64_t image, uint32_t box, uint32_t own, float value,
                                  float factor) const {
    // Starting beside the class finds a better one soon, however the scores run.
    for (uint32_t step = 1; step < classes; ++step) {
      const uint32_t other = own + step < classes ? own + step : own + step - classes;
      const float rival = scores.values[scores.at(image, box) + other * scores.step] * factor;
      const bool wins = rival > value || (rival == value && other < own);
      if (wins && static_cast<int>(other) != background) return false;
    }
    return true;
  }
};

}  // namespace roikit
