// PairwiseIou's formulas, for the CPU and the GPU. Each step rounds as torchvision's does.
#pragma once

#include <numbers>

#include "base/counts.hpp"
#include "nodes/boxes.hpp"
#include "roikit/heads.hpp"

namespace roikit::pairwise_iou {

using Metric = PairwiseIouParams::Metric;
using Format = PairwiseIouParams::Format;

/// A box, with what every pair needs of it.
template <class Real>
struct Box {
  Real x1, y1, x2, y2;
  Real area;   ///< NaN if a corner is, which makes every metric NaN.
  Real slant;  ///< atan(width / height). Only the complete IoU has it.
};

/// One input: a list of boxes for each image, where an image is a place on the leading axes.
struct BoxLists {
  Reals values;
  Count count;
  int64_t length;

  static BoxLists of(const TensorView& boxes) {
    return {.values = {boxes.data(), boxes.type()},
            .count = boxes.count(),
            .length = boxes.shape()[boxes.shape().rank() - 2]};
  }

  ROIKIT_HOST_DEVICE int64_t valid(int64_t image) const { return rows_in(count, image, length); }

  template <class Real>
  ROIKIT_HOST_DEVICE Box<Real> at(int64_t image, int64_t place, const PairwiseIouParams& p) const {
    const auto given = CornersOf<Real>::at(values, 4 * (image * length + place));
    CornersOf<Real> c = given;
    if (p.format == Format::corner_and_size) c = {c.x1, c.y1, c.x1 + c.x2, c.y1 + c.y2};
    if (p.format == Format::centre_and_size) c = given.from_centre();
    const Real width = p.format == Format::corners ? c.x2 - c.x1 : given.x2;
    const Real height = p.format == Format::corners ? c.y2 - c.y1 : given.y2;
    const bool has_nan =
        std::isnan(c.x1) || std::isnan(c.y1) || std::isnan(c.x2) || std::isnan(c.y2);
    // Through f64, since the f32 functions of the CPU and the GPU differ in the last place.
    const double slant = p.metric == Metric::complete ? atan(double{width / height}) : 0;
    return {.x1 = c.x1,
            .y1 = c.y1,
            .x2 = c.x2,
            .y2 = c.y2,
            .area = has_nan ? Real{NAN} : width * height,
            .slant = static_cast<Real>(slant)};
  }
};

/// `length` raised to 0. A NaN stays one.
template <class Real>
ROIKIT_HOST_DEVICE Real at_least_zero(Real length) {
  return greater<Real>(0, length);
}

/// It has no branch, so that a loop around it becomes vector code.
template <Metric metric, class Real>
ROIKIT_HOST_DEVICE Real overlap(const Box<Real>& a, const Box<Real>& b, Real eps) {
  const Real both = at_least_zero(lesser(a.x2, b.x2) - greater(a.x1, b.x1)) *
                    at_least_zero(lesser(a.y2, b.y2) - greater(a.y1, b.y1));
  const Real either = a.area + b.area - both, iou = both / either;
  if constexpr (metric == Metric::plain) return iou;

  // The sides of the box around both.
  const Real across = at_least_zero(greater(a.x2, b.x2) - lesser(a.x1, b.x1));
  const Real down = at_least_zero(greater(a.y2, b.y2) - lesser(a.y1, b.y1));
  if constexpr (metric == Metric::generalized)
    return iou - (across * down - either) / (across * down);

  // From centre to centre.
  const Real dx = (a.x1 + a.x2) / 2 - (b.x1 + b.x2) / 2, dy = (a.y1 + a.y2) / 2 - (b.y1 + b.y2) / 2;
  const Real distance_iou = iou - (dx * dx + dy * dy) / (across * across + down * down + eps);
  if constexpr (metric == Metric::distance) return distance_iou;

  // Scales the largest difference of two slants, a quarter turn, to 1.
  constexpr auto to_unit = static_cast<Real>(4 / (std::numbers::pi * std::numbers::pi));
  const Real unlikeness = to_unit * ((a.slant - b.slant) * (a.slant - b.slant));
  return distance_iou - unlikeness / (1 - iou + unlikeness + eps) * unlikeness;
}

/// Calls `body` with the metric as a constant.
template <class Body>
void with_metric(Metric metric, const Body& body) {
  switch (metric) {
    case Metric::plain: return body(std::integral_constant<Metric, Metric::plain>());
    case Metric::generalized: return body(std::integral_constant<Metric, Metric::generalized>());
    case Metric::distance: return body(std::integral_constant<Metric, Metric::distance>());
    case Metric::complete: return body(std::integral_constant<Metric, Metric::complete>());
  }
}

std::unique_ptr<Kernel> make_cpu_kernel(const PairwiseIouParams& params, Isa isa);
std::unique_ptr<Kernel> make_cuda_kernel(const PairwiseIouParams& params, const std::string& label);

}  // namespace roikit::pairwise_iou
