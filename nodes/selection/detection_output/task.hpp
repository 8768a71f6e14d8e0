// DetectionOutput as a selection. A list is one class of one image, and an image is scanned once.
#pragma once

#include "nodes/selection/plan.hpp"
#include "roikit/heads.hpp"

namespace roikit {

/// The scores and the priors, and which pairs of a prior and a class are candidates.
struct DetectionInputs : TaskDefaults {
  Selection plan;
  DetectionOutputParams params;
  Reals loc, conf, priors;
  Reals arm_conf, arm_loc;  ///< RefineDet's first stage. They have no data without it.
  uint32_t prior_count, classes;
  int64_t priors_step;  ///< From one image's to the next's.
  float least;          ///< The score threshold.
  /// For each image, how many priors come before the end of the list. Null if there is no end.
  const int* live = nullptr;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    // A prior that is turned down scores 0, whatever `conf` holds.
    const bool takes_all = arm_conf.data != nullptr && least <= 0;
    return {conf, image * prior_count * classes, 1, takes_all ? NAN : least};
  }

  ROIKIT_HOST_DEVICE bool is_turned_down(int64_t image, uint32_t prior) const {
    return arm_conf.data != nullptr && arm_conf[2 * (image * prior_count + prior) + 1] <
                                           static_cast<float>(params.objectness_threshold);
  }

  /// It may change the score.
  ROIKIT_HOST_DEVICE bool is_candidate(int64_t image, uint32_t prior, uint32_t own,
                                       float& score) const {
    if (live != nullptr && static_cast<int>(prior) >= live[image]) return false;
    if (is_turned_down(image, prior)) {
      score = 0;
      if (params.best_class_only) return own == 1 && score >= least;
    }
    if (!params.best_class_only) return static_cast<int>(own) != params.background && score > least;
    if (own == 0 || !(score > -1 && score >= least)) return false;
    const int64_t first = (image * prior_count + prior) * classes;
    for (uint32_t other = own + 1; other < classes; ++other) {
      if (conf[first + other] > score) return false;
    }
    for (uint32_t other = own - 1; other > 0; --other) {
      if (conf[first + other] >= score) return false;
    }
    return true;
  }
};

/// With best classes alone, `top_k` cuts each image's candidates, which this ranks.
struct DetectionGate : DetectionInputs {
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float score, Emit emit) const {
    const uint32_t prior = element / classes, own = element % classes;
    if (is_candidate(image, prior, own, score)) emit(0, own * prior_count + prior, score);
  }
  ROIKIT_HOST_DEVICE bool decode(int64_t /*list*/, uint32_t /*index*/, Upright& /*box*/) const {
    return true;
  }
};

struct DetectionTask : DetectionInputs {
  float* rows;
  float right, bottom;  ///< What boxes are clipped to.
  Kept gated;

  ROIKIT_HOST_DEVICE bool has_gate() const {
    return params.best_class_only && params.top_k > 0 &&
           static_cast<uint32_t>(params.top_k) < prior_count;
  }
  DetectionGate gate() const {
    DetectionGate ranks{*this};
    ranks.plan = !has_gate() ? Selection{}
                             : Selection{.lists = plan.merges(),
                                         .candidates = prior_count,
                                         .scanned = plan.scanned,
                                         .walked = params.top_k,
                                         .kept = params.top_k,
                                         .suppresses = false};
    return ranks;
  }

  ROIKIT_HOST_DEVICE const Key* gated_keys(int64_t image) const {
    return gated.of(Selection{.kept = params.top_k}, image);
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float score, Emit emit) const {
    const uint32_t prior = element / classes, own = element % classes;
    if (!is_candidate(image, prior, own, score)) return;
    if (has_gate() &&
        key_of(score, own * prior_count + prior) < gated_keys(image)[gated.counts[image] - 1])
      return;
    emit(own, prior, score);
  }

  ROIKIT_HOST_DEVICE bool is_opencv() const {
    return params.form == DetectionOutputParams::Form::opencv;
  }
  ROIKIT_HOST_DEVICE bool has_tags() const { return !params.normalized && !is_opencv(); }

  ROIKIT_HOST_DEVICE Corners clipped(const Corners& c) const {
    if (is_opencv()) return c.clipped(right, bottom);
    const auto clip = [](float v) { return std::isnan(v) ? 1 : greater(lesser(v, 1), 0); };
    return {clip(c.x1), clip(c.y1), clip(c.x2), clip(c.y2)};
  }

  /// With RefineDet's inputs, OpenVINO takes all of these steps twice.
  ROIKIT_HOST_DEVICE Corners moved(Corners prior, Corners d, const Corners& variance) const {
    if (has_tags()) {
      const auto width = static_cast<float>(params.input_width),
                 height = static_cast<float>(params.input_height);
      prior = {prior.x1 / width, prior.y1 / height, prior.x2 / width, prior.y2 / height};
    }
    if (params.y_first) d = {d.y1, d.x1, d.y2, d.x2};
    d = {variance.x1 * d.x1, variance.y1 * d.y1, variance.x2 * d.x2, variance.y2 * d.y2};
    const Corners box = params.centre_size ? prior.stretched_by(d, plan.rule.extra)
                                           : Corners{prior.x1 + d.x1, prior.y1 + d.y1,
                                                     prior.x2 + d.x2, prior.y2 + d.y2};
    return params.clip_before ? clipped(box) : box;
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t list, uint32_t index) const {
    const int64_t image = static_cast<uint32_t>(list) / classes,
                  place = image * prior_count + index, size = has_tags() ? 5 : 4;
    const int64_t offsets =
        4 * (params.share_location ? place : place * classes + list - image * classes);
    const Corners variance =
        params.variance_in_target
            ? Corners{1, 1, 1, 1}
            : Corners::at(priors, image * priors_step + prior_count * size + 4 * int64_t{index});
    Corners box = Corners::at(priors, image * priors_step + index * size + size - 4);
    if (arm_loc.data != nullptr) box = moved(box, Corners::at(arm_loc, offsets), variance);
    return moved(box, Corners::at(loc, offsets), variance);
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Upright& box) const {
    box = Upright::of(corners(list, index), 0, plan.rule.extra);
    return true;
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t list, uint32_t index, float score) const {
    const int64_t image = list / classes;
    float* out = rows + 7 * row;
    out[0] = static_cast<float>(image);
    out[1] = static_cast<float>(list % classes - (params.best_class_only ? 1 : 0));
    out[2] = score;
    const Corners box = corners(list, index);
    (params.clip_after ? clipped(box) : box).write(out + 3);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool first) const {
    for (int i = 0; i < 7; ++i) rows[7 * row + i] = i == 0 && first && !is_opencv() ? -1 : 0;
  }

  /// The tag -1 ends the priors.
  int64_t lists_with_ends() const { return has_tags() ? plan.merges() : 0; }
  ROIKIT_HOST_DEVICE bool ends_list(int64_t image, int64_t prior) const {
    return priors[image * priors_step + 5 * prior] == -1;
  }
};

}  // namespace roikit
