// Where a point of deformable attention reads, and what its gradients are. For the CPU and the GPU.
#pragma once

#include <cmath>

#include "base/arithmetic.hpp"
#include "roikit/attention.hpp"

namespace roikit::sampling {

using NanFrom = DeformableAttentionParams::NanFrom;

/// Upper left, upper right, lower left, lower right.
constexpr int corner_count = 4;
constexpr int32_t off_the_map = -1;

struct Level {
  int32_t height, width, start;
};

template <class Real>
struct Gradients {
  Real u, v, weight;
};

/// Nothing here branches, so that the CPU can take a vector of points at once.
template <class Real>
struct Point {
  int32_t pixels[corner_count];  // NOLINT(modernize-avoid-c-arrays): also for device code
  Real fx, fy;
  Real weight;            ///< 0 if the point does not count.
  Real x_slope, y_slope;  ///< Pixels for each unit of u and v.
  /// Each is 0, or NaN if such a value is to show. The second includes the first.
  Real nan_of_location, nan_of_point;

  /// What the corner's pixel is multiplied by. One that is off the map reads as 0.
  ROIKIT_HOST_DEVICE Real weight_of(int corner) const {
    const Real share = (corner % 2 == 0 ? 1 - fx : fx) * (corner < 2 ? 1 - fy : fy);
    return pixels[corner] == off_the_map ? nan_of_point : weight * share;
  }

  /// `dots` has the product of the output's gradient with each corner's pixel.
  ROIKIT_HOST_DEVICE Gradients<Real> gradients(const Real* dots) const {
    // A gradient that is not finite makes NaN even of a pixel of zeros.
    const auto dot = [&](int corner) {
      const Real product = dots[corner];
      return pixels[corner] == off_the_map ? Real(0) : product;
    };
    const Real upper = (1 - fx) * dot(0) + fx * dot(1), lower = (1 - fx) * dot(2) + fx * dot(3);
    const Real across = (1 - fy) * (dot(1) - dot(0)) + fy * (dot(3) - dot(2));
    const Real down = (1 - fx) * (dot(2) - dot(0)) + fx * (dot(3) - dot(1));
    const Real by_u = weight * x_slope * across + nan_of_point;
    const Real by_v = weight * y_slope * down + nan_of_point;
    return {x_slope == 0 ? Real(0) : by_u, y_slope == 0 ? Real(0) : by_v,
            (1 - fy) * upper + fy * lower + nan_of_location};
  }
};

template <class Real>
ROIKIT_HOST_DEVICE Real clamped(Real value, Real most) {
  const Real above = value > 0 ? value : Real(0);  // and NaN becomes 0
  return above < most ? above : most;
}

// NOLINTBEGIN(readability-implicit-bool-conversion): `&` keeps conditions free of branches
template <bool discrete, class Real>
ROIKIT_HOST_DEVICE Point<Real> locate(const Level& level, Real u, Real v, Real weight,
                                      NanFrom nan_from) {
  const auto width = static_cast<Real>(level.width), height = static_cast<Real>(level.height);
  const auto half = static_cast<Real>(discrete ? 0.5 : -0.5);
  Real x = u * width + half, y = v * height + half;
  const bool counts =
      discrete ? (u * 0 == 0) & (v * 0 == 0) : (x > -1) & (x < width) & (y > -1) & (y < height);
  const Real of_location = x * 0 + y * 0, of_weight = weight * 0;
  Point<Real> point{};
  point.nan_of_location = nan_from == NanFrom::weights_and_locations ? of_location : Real(0);
  point.nan_of_point = point.nan_of_location + (nan_from == NanFrom::nothing ? Real(0) : of_weight);
  point.weight = counts ? weight : Real(0);
  if constexpr (discrete) {
    x = std::floor(clamped(x, width - 1));
    y = std::floor(clamped(y, height - 1));
  } else {
    x = counts ? x : Real(0);
    y = counts ? y : Real(0);
    point.x_slope = width;
    point.y_slope = height;
  }
  const Real left = std::floor(x), top = std::floor(y);
  point.fx = x - left;
  point.fy = y - top;
  const auto column = static_cast<int32_t>(left), row = static_cast<int32_t>(top);
  const int32_t first = level.start + row * level.width + column;
  const bool has_left = counts & (column >= 0), has_top = row >= 0;
  const bool has_right = !discrete & counts & (column + 1 < level.width);
  const bool has_bottom = !discrete & (row + 1 < level.height);
  point.pixels[0] = has_top & has_left ? first : off_the_map;
  point.pixels[1] = has_top & has_right ? first + 1 : off_the_map;
  point.pixels[2] = has_bottom & has_left ? first + level.width : off_the_map;
  point.pixels[3] = has_bottom & has_right ? first + level.width + 1 : off_the_map;
  return point;
}
// NOLINTEND(readability-implicit-bool-conversion)

}  // namespace roikit::sampling
