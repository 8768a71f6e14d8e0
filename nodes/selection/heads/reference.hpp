// What the stages' references share.
#pragma once

#include "nodes/selection/heads/inputs.hpp"
#include "nodes/selection/heads/softmax.hpp"
#include "nodes/selection/packed_reference.hpp"
#include "nodes/selection/workspace.hpp"

namespace roikit::reference {

template <class Real>
Real map_at(const TensorView& map, int64_t image, int64_t channel, int64_t pixel) {
  return at<Real>(map, Strides::of(map.desc()).at(image, channel, pixel));
}
template <class Real>
Box<Real> deltas_at(const TensorView& map, int64_t image, int64_t in_cell, int64_t pixel) {
  Box<Real> deltas{};
  for (int i = 0; i < 4; ++i) deltas[i] = map_at<Real>(map, image, 4 * in_cell + i, pixel);
  return deltas;
}

/// A column of an image's row of `image_sizes` or `im_info`.
template <class Real>
Real fact_of(const TensorView& facts, int64_t image, int64_t column) {
  const Shape& shape = facts.shape();
  const bool has_own_row = shape.rank() == 2 && shape[0] > 1;
  return at<Real>(facts, (has_own_row ? image * shape[1] : 0) + column);
}

inline void refuse_bad_facts(const TensorView& given, Fault::Kind port) {
  const ImageFacts facts = image_facts_of(given, port);
  for (int64_t row = 0; row < facts.rows; ++row) {
    if (const Fault fault = facts.fault_of(row); fault.kind != Fault::none) refuse(fault);
  }
}

template <class Real>
Real sigmoid(Real logit) {
  return static_cast<Real>(1 / (1 + std::exp(-double{logit})));
}

/// Calls `body(class, score)` for each class but the background. In f32 it has the fast path's exp,
/// since a last bit can decide a rank.
template <class Real, class Logit, class Body>
void for_softmax(int64_t classes, Logit logit, Body body) {
  Real highest = -INFINITY, sum = 0;
  for (int64_t c = 0; c < classes; ++c) highest = std::max(highest, logit(c));
  const auto power = [&](int64_t c) -> Real {
    if constexpr (std::is_same_v<Real, float>) {
      return exp_of_gap(logit(c) - highest);
    } else {
      return std::exp(logit(c) - highest);
    }
  };
  for (int64_t c = 0; c < classes; ++c) sum += power(c);
  for (int64_t c = 1; c < classes; ++c) body(c, power(c) * (1 / sum));
}

/// Ranks the stack from `start` on, and drops all but the best of those.
template <class Real>
void keep_best(Workspace<Real>& room, int64_t start, int64_t most) {
  rank(room.from(start));
  room.resize(std::min(room.size(), start + most));
}

template <class Real>
Box<Real> within_image(const Box<Real>& box, const TensorView& image_sizes, int64_t image) {
  return clipped<Real>(box, fact_of<Real>(image_sizes, image, 1),
                       fact_of<Real>(image_sizes, image, 0), NAN);
}

/// torchvision's last steps, for all that is on the stack: it drops small boxes, suppresses within
/// each group, and returns the best that are left. `enter(candidate)` gives an Entrant.
template <class Real, class Enter>
Candidates<Real> survivors(Workspace<Real>& room, std::optional<double> min_size,
                           double iou_threshold, int64_t most, Enter enter) {
  const Candidates<Real> all = room.from(0);
  rank(all);
  const auto end = std::remove_if(all.begin(), all.end(), [&](const Candidate<Real>& one) {
    if (!min_size) return false;
    const Box<Real> box = enter(one).box;
    const auto least = static_cast<Real>(*min_size);
    return !(box[2] - box[0] >= least && box[3] - box[1] >= least);
  });
  return room.suppress(
      {all.begin(), end}, most, enter,
      [&](const Box<Real>& a, const Box<Real>& b) { return iou(a, b) > iou_threshold; });
}

}  // namespace roikit::reference
