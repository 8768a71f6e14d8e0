// Where a point of deformable attention reads, and what its gradients are. For the CPU and the GPU.
#pragma once

#include <cmath>

#include "base/elements.hpp"
#include "roikit/attention.hpp"

namespace roikit::sampling {

using NanFrom = DeformableAttentionParams::NanFrom;

/// Upper left, upper right, lower left, lower right.
constexpr int corner_count = 4;
constexpr int32_t off_the_map = -1;

/// All ones, or 0. Conditions are kept as these, since the compiler would turn plain ones into
/// branches, and then could not take a vector of points at once.
using Mask = int32_t;

ROIKIT_HOST_DEVICE inline Mask mask_of(bool condition) { return -static_cast<Mask>(condition); }

/// The value, or 0.
ROIKIT_HOST_DEVICE inline float where(Mask mask, float value) {
  return bits_as<float>(bits_as<int32_t>(value) & mask);
}
ROIKIT_HOST_DEVICE inline double where(Mask mask, double value) { return mask != 0 ? value : 0; }

struct Level {
  int32_t height, width, start;
};

template <class Real>
struct Gradients {
  Real u, v, weight;
};

template <class Real>
struct Point {
  int32_t pixels[corner_count];  // NOLINT(modernize-avoid-c-arrays): also for device code
  Real fx, fy;
  Real weight;            ///< 0 if the point does not count.
  Real x_slope, y_slope;  ///< Pixels for each unit of u and v.
  /// Each is 0, or NaN if such a value is to show. The second includes the first.
  Real nan_of_location, nan_of_point;

  ROIKIT_HOST_DEVICE Mask is_off(int corner) const { return pixels[corner] >> 31; }

  /// What the corner's pixel is multiplied by. One that is off the map reads as 0.
  ROIKIT_HOST_DEVICE Real weight_of(int corner) const {
    const Real share = (corner % 2 == 0 ? 1 - fx : fx) * (corner < 2 ? 1 - fy : fy);
    return where(~is_off(corner), weight * share) + nan_of_point;
  }

  /// `dots` has the product of the output's gradient with each corner's pixel.
  ROIKIT_HOST_DEVICE Gradients<Real> gradients(const Real* dots) const {
    // A gradient that is not finite makes NaN even of a pixel of zeros.
    const auto dot = [&](int corner) { return where(~is_off(corner), dots[corner]); };
    const Real upper = (1 - fx) * dot(0) + fx * dot(1), lower = (1 - fx) * dot(2) + fx * dot(3);
    const Real across = (1 - fy) * (dot(1) - dot(0)) + fy * (dot(3) - dot(2));
    const Real down = (1 - fx) * (dot(2) - dot(0)) + fx * (dot(3) - dot(1));
    const Real by_u = weight * x_slope * across + nan_of_point;
    const Real by_v = weight * y_slope * down + nan_of_point;
    const Mask moves = mask_of(x_slope != 0);
    return {where(moves, by_u), where(moves, by_v),
            (1 - fy) * upper + fy * lower + nan_of_location};
  }
};

template <class Real>
ROIKIT_HOST_DEVICE Real clamped(Real value, Real most) {
  const Real above = where(mask_of(value > 0), value);  // and NaN becomes 0
  return above < most ? above : most;
}

template <bool discrete, class Real>
ROIKIT_HOST_DEVICE Point<Real> locate(const Level& level, Real u, Real v, Real weight,
                                      NanFrom nan_from) {
  const auto width = static_cast<Real>(level.width), height = static_cast<Real>(level.height);
  const auto half = static_cast<Real>(discrete ? 0.5 : -0.5);
  Real x = u * width + half, y = v * height + half;
  const Mask counts =
      discrete ? mask_of(u * 0 + v * 0 == 0)
               : mask_of(x > -1) & mask_of(x < width) & mask_of(y > -1) & mask_of(y < height);
  Point<Real> point{};
  point.nan_of_location = where(mask_of(nan_from == NanFrom::weights_and_locations), x * 0 + y * 0);
  point.nan_of_point =
      point.nan_of_location + where(mask_of(nan_from != NanFrom::nothing), weight * 0);
  point.weight = where(counts, weight);
  if constexpr (discrete) {
    x = std::floor(clamped(x, width - 1));
    y = std::floor(clamped(y, height - 1));
  } else {
    x = where(counts, x);
    y = where(counts, y);
    point.x_slope = width;
    point.y_slope = height;
  }
  const Real left = std::floor(x), top = std::floor(y);
  point.fx = x - left;
  point.fy = y - top;
  const auto column = static_cast<int32_t>(left), row = static_cast<int32_t>(top);
  const int32_t first = level.start + row * level.width + column;
  const Mask has_left = counts & mask_of(column >= 0), has_top = mask_of(row >= 0);
  const Mask has_right = discrete ? 0 : counts & mask_of(column + 1 < level.width);
  const Mask has_bottom = discrete ? 0 : mask_of(row + 1 < level.height);
  static_assert(off_the_map == ~0);
  point.pixels[0] = first | ~(has_top & has_left);
  point.pixels[1] = (first + 1) | ~(has_top & has_right);
  point.pixels[2] = (first + level.width) | ~(has_bottom & has_left);
  point.pixels[3] = (first + level.width + 1) | ~(has_bottom & has_right);
  return point;
}

}  // namespace roikit::sampling
