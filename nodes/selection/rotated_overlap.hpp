// How much two rotated boxes overlap.
#pragma once

#include <numbers>

#include "nodes/boxes.hpp"

namespace roikit {

/// A share of a length or an area that is about eight roundings.
template <class Real>
constexpr auto rounding_trace = static_cast<Real>(sizeof(Real) == sizeof(float) ? 1e-6 : 2e-15);

/// What an engine's angle is multiplied by, to give radians that turn clockwise.
inline double to_radians(bool in_degrees, bool clockwise) {
  return (in_degrees ? std::numbers::pi / 180 : 1) * (clockwise ? 1 : -1);
}

template <class Real>
struct RotatedOf {
  CornersOf<Real> bounds;  ///< Upright, and a little larger than the box.
  Real area;               ///< 0 for a box with a negative side, or a number that is not finite.
  Real x, y, half_width, half_height, cos, sin;
  int64_t group;

  /// With y pointing down, a positive angle turns it clockwise.
  ROIKIT_HOST_DEVICE static RotatedOf of(Real x, Real y, Real width, Real height, double angle,
                                         int64_t group = 0) {
    const auto c = static_cast<Real>(::cos(angle)), s = static_cast<Real>(::sin(angle));
    const Real w = std::fabs(width), h = std::fabs(height),
               slack = rounding_trace<Real> * (w + h + std::fabs(x) + std::fabs(y));
    const bool sound = width > 0 && height > 0 && std::isfinite(slack) && std::isfinite(angle);
    return {.bounds = CornersOf<Real>::around(x, y, w * std::fabs(c) + h * std::fabs(s) + slack,
                                              w * std::fabs(s) + h * std::fabs(c) + slack),
            .area = sound ? width * height : 0,
            .x = x,
            .y = y,
            .half_width = w / 2,
            .half_height = h / 2,
            .cos = c,
            .sin = s,
            .group = group};
  }
};

/// The mean of x clamped to [-limit, limit], as x goes from a to b.
template <class Real>
ROIKIT_HOST_DEVICE Real mean_clamped(Real a, Real b, Real limit) {
  const Real low = lesser(a, b), high = greater(a, b);
  const Real from = lesser(greater(low, -limit), limit), to = lesser(greater(high, -limit), limit);
  const Real left = greater(lesser(high, -limit) - low, 0),
             right = greater(high - greater(low, limit), 0);
  const Real length = left + (to - from) + right;
  return length > 0 ? ((right - left) * limit + (to - from) * (from + to) / 2) / length : from;
}

/// In a's own frame, Green's theorem gives the common area as the integral, around b, of the
/// clamped x by the clamped y. It needs no polygon, and has no special cases where edges touch.
template <class Real>
ROIKIT_HOST_DEVICE Real common_area(const RotatedOf<Real>& a, const RotatedOf<Real>& b) {
  const Real dx = b.x - a.x, dy = b.y - a.y;
  const Real x = dx * a.cos + dy * a.sin, y = dy * a.cos - dx * a.sin;
  const bool parallel = a.cos == b.cos && a.sin == b.sin;
  const Real c = parallel ? 1 : a.cos * b.cos + a.sin * b.sin, s = a.cos * b.sin - a.sin * b.cos;
  const Real ux = c * b.half_width, uy = s * b.half_width, vx = -s * b.half_height,
             vy = c * b.half_height;
  const Real xs[4] = {x - ux - vx, x + ux - vx, x + ux + vx, x - ux + vx};
  const Real ys[4] = {y - uy - vy, y + uy - vy, y + uy + vy, y - uy + vy};
  Real area = 0;
  for (int i = 0; i < 4; ++i) {
    const int next = (i + 1) % 4;
    const Real from = lesser(greater(ys[i], -a.half_height), a.half_height),
               to = lesser(greater(ys[next], -a.half_height), a.half_height);
    if (from == to) continue;
    const Real slope = (xs[next] - xs[i]) / (ys[next] - ys[i]);
    area += (to - from) * mean_clamped(xs[i] + slope * (from - ys[i]), xs[i] + slope * (to - ys[i]),
                                       a.half_width);
  }
  return lesser(greater(area, 0), lesser(a.area, b.area));
}

/// It has no branch, so that a loop around it becomes vector code.
template <class Real>
ROIKIT_HOST_DEVICE bool bounds_meet(const CornersOf<Real>& a, const CornersOf<Real>& b) {
  return static_cast<bool>((a.x1 < b.x2) & (b.x1 < a.x2) & (a.y1 < b.y2) & (b.y1 < a.y2));
}

/// Over the union, or over the first box's area.
template <class Real>
ROIKIT_HOST_DEVICE Real rotated_iou(const RotatedOf<Real>& a, const RotatedOf<Real>& b,
                                    bool over_first = false) {
  if (!(bounds_meet(a.bounds, b.bounds) && a.area > 0 && b.area > 0)) return 0;
  const Real both = common_area(a, b);
  // Rounding leaves a trace of area where there is none, which a threshold of 0 would see.
  if (!(both > rounding_trace<Real> * lesser(a.area, b.area))) return 0;
  return both / (over_first ? a.area : a.area + b.area - both);
}

using Rotated = RotatedOf<float>;

ROIKIT_HOST_DEVICE inline bool suppresses(const Rotated& a, const Rotated& b,
                                          const OverlapRule& rule) {
  return a.group == b.group && rotated_iou(a, b) > rule.threshold;
}

}  // namespace roikit
