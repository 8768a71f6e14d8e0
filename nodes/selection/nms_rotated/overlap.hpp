// How much two rotated boxes overlap.
#pragma once

#include "nodes/boxes.hpp"

namespace roikit {

struct Rotated {
  Corners bounds;  ///< Upright, and a little larger than the box.
  float area;      ///< 0 for a box with a negative side, or a number that is not finite.
  float x, y, half_width, half_height, cos, sin;
  static constexpr int64_t group = 0;

  /// With y pointing down, a positive angle turns it clockwise.
  ROIKIT_HOST_DEVICE static Rotated of(float x, float y, float width, float height, float angle) {
    const auto c = static_cast<float>(::cos(double{angle})),
               s = static_cast<float>(::sin(double{angle}));
    const float w = fabsf(width), h = fabsf(height), slack = 1e-6F * (w + h + fabsf(x) + fabsf(y));
    const bool sound = width > 0 && height > 0 && std::isfinite(slack) && std::isfinite(angle);
    return {Corners::around(x, y, w * fabsf(c) + h * fabsf(s) + slack,
                            w * fabsf(s) + h * fabsf(c) + slack),
            sound ? width * height : 0,
            x,
            y,
            w / 2,
            h / 2,
            c,
            s};
  }
};

/// The mean of x clamped to [-limit, limit], as x goes from a to b.
ROIKIT_HOST_DEVICE inline float mean_clamped(float a, float b, float limit) {
  const float low = lesser(a, b), high = greater(a, b);
  const float from = lesser(greater(low, -limit), limit), to = lesser(greater(high, -limit), limit);
  const float left = greater(lesser(high, -limit) - low, 0),
              right = greater(high - greater(low, limit), 0);
  const float length = left + (to - from) + right;
  return length > 0 ? ((right - left) * limit + (to - from) * (from + to) / 2) / length : from;
}

/// In a's own frame, Green's theorem gives the common area as the integral, around b, of the
/// clamped x by the clamped y. It needs no polygon, and has no special cases where edges touch.
ROIKIT_HOST_DEVICE inline float common_area(const Rotated& a, const Rotated& b) {
  const float dx = b.x - a.x, dy = b.y - a.y;
  const float x = dx * a.cos + dy * a.sin, y = dy * a.cos - dx * a.sin;
  const bool parallel = a.cos == b.cos && a.sin == b.sin;
  const float c = parallel ? 1 : a.cos * b.cos + a.sin * b.sin, s = a.cos * b.sin - a.sin * b.cos;
  const float ux = c * b.half_width, uy = s * b.half_width, vx = -s * b.half_height,
              vy = c * b.half_height;
  const float xs[4] = {x - ux - vx, x + ux - vx, x + ux + vx, x - ux + vx};
  const float ys[4] = {y - uy - vy, y + uy - vy, y + uy + vy, y - uy + vy};
  float area = 0;
  for (int i = 0; i < 4; ++i) {
    const int next = (i + 1) % 4;
    const float from = lesser(greater(ys[i], -a.half_height), a.half_height),
                to = lesser(greater(ys[next], -a.half_height), a.half_height);
    if (from == to) continue;
    const float slope = (xs[next] - xs[i]) / (ys[next] - ys[i]);
    area += (to - from) * mean_clamped(xs[i] + slope * (from - ys[i]), xs[i] + slope * (to - ys[i]),
                                       a.half_width);
  }
  return lesser(greater(area, 0), lesser(a.area, b.area));
}

ROIKIT_HOST_DEVICE inline float rotated_iou(const Rotated& a, const Rotated& b) {
  if (!(a.bounds.x1 < b.bounds.x2 && b.bounds.x1 < a.bounds.x2 && a.bounds.y1 < b.bounds.y2 &&
        b.bounds.y1 < a.bounds.y2 && a.area > 0 && b.area > 0))
    return 0;
  const float both = common_area(a, b);
  // Rounding leaves a trace of area where there is none, which a threshold of 0 would see.
  return both > 1e-6F * lesser(a.area, b.area) ? both / (a.area + b.area - both) : 0;
}

ROIKIT_HOST_DEVICE inline bool suppresses(const Rotated& a, const Rotated& b,
                                          const OverlapRule& rule) {
  return rotated_iou(a, b) > rule.threshold;
}

}  // namespace roikit
