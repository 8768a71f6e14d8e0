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
  uint32_t prior_count, classes;
  int64_t priors_step;  ///< From one image's to the next's.
  float least;          ///< The score threshold.
  /// For each image, how many priors come before the end of the list. Null if there is no end.
  const int* live = nullptr;

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {conf, image * prior_count * classes, 1, least};
  }

  ROIKIT_HOST_DEVICE bool is_candidate(int64_t image, uint32_t prior, uint32_t own,
                                       float score) const {
    if (live != nullptr && static_cast<int>(prior) >= live[image]) return false;
    if (!params.best_class_only) return static_cast<int>(own) != params.background && score > least;
    if (own == 0 || !(score > -1)) return false;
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

  ROIKIT_HOST_DEVICE static Corners clipped(const Corners& c) {
    const auto clip = [](float v) { return std::isnan(v) ? 1 : greater(lesser(v, 1), 0); };
    return {clip(c.x1), clip(c.y1), clip(c.x2), clip(c.y2)};
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t list, uint32_t index) const {
    const int64_t image = static_cast<uint32_t>(list) / classes,
                  place = image * prior_count + index, size = params.normalized ? 4 : 5;
    Corners prior = Corners::at(priors, image * priors_step + index * size + size - 4);
    if (!params.normalized) {
      const auto width = static_cast<float>(params.input_width),
                 height = static_cast<float>(params.input_height);
      prior = {prior.x1 / width, prior.y1 / height, prior.x2 / width, prior.y2 / height};
    }
    Corners d = Corners::at(
        loc, 4 * (params.share_location ? place : place * classes + list - image * classes));
    if (!params.variance_in_target) {
      const Corners v =
          Corners::at(priors, image * priors_step + prior_count * size + 4 * int64_t{index});
      d = {v.x1 * d.x1, v.y1 * d.y1, v.x2 * d.x2, v.y2 * d.y2};
    }
    const Corners box = params.centre_size ? prior.moved_by(d, 0)
                                           : Corners{prior.x1 + d.x1, prior.y1 + d.y1,
                                                     prior.x2 + d.x2, prior.y2 + d.y2};
    return params.clip_before ? clipped(box) : box;
  }

  ROIKIT_HOST_DEVICE bool decode(int64_t list, uint32_t index, Upright& box) const {
    box = Upright::of(corners(list, index));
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
    for (int i = 0; i < 7; ++i) rows[7 * row + i] = i == 0 && first ? -1 : 0;
  }

  /// Priors in pixels have a tag, and -1 ends their list.
  int64_t lists_with_ends() const { return params.normalized ? 0 : plan.merges(); }
  ROIKIT_HOST_DEVICE bool ends_list(int64_t image, int64_t prior) const {
    return priors[image * priors_step + 5 * prior] == -1;
  }
};

}  // namespace roikit
