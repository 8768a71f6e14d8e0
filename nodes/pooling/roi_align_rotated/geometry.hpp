// Where the samples of a rotated box lie. To the pooling kernels its bins are one row, whose x taps
// each name a whole pixel.
#pragma once

#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

/// A box on the map. Arrays go by axis.
struct RotatedFrame {
  float centre[2], size[2];
  float cos, sin;
  int pixels[2];
};

struct RotatedGeometry {
  PoolShape shape;
  float scale;
  int bins[2];
  int sampling_ratio;
  bool shifted;
  double radians_a_unit;  ///< Negative for clockwise.

  /// A Box holds the centre as `low`, and the size as `high`.
  ROIKIT_HOST_DEVICE RotatedFrame frame(const Box& box) const {
    const auto angle = static_cast<float>(box.angle * radians_a_unit);
    RotatedFrame f{{},
                   {},
                   static_cast<float>(::cos(double{angle})),
                   static_cast<float>(::sin(double{angle})),
                   {box.pixels[0], box.pixels[1]}};
    for (int axis = 0; axis < 2; ++axis) {
      f.centre[axis] = box.low[axis] * scale - (shifted ? 0.5F : 0);
      f.size[axis] = !shifted && box.high[axis] * scale < 1 ? 1 : box.high[axis] * scale;
    }
    return f;
  }

  ROIKIT_HOST_DEVICE BinSamples samples(const RotatedFrame& f, int axis, int bin) const {
    const float step = divided(f.size[axis], bins[axis]);
    return {-f.size[axis] / 2 + static_cast<float>(bin) * step, step,
            sampling_ratio > 0 ? sampling_ratio : ceiling(step), 0, 0};
  }

  /// Calls `body(y, x, share)` with each sample of a bin that is on the map. The bin is the sum of
  /// their values times their shares.
  template <class Body>
  ROIKIT_HOST_DEVICE void for_samples(const RotatedFrame& f, int bin, Body body) const {
    const BinSamples vs = samples(f, axis_y, bin / bins[axis_x]),
                     us = samples(f, axis_x, bin % bins[axis_x]);
    if (vs.count <= 0 || us.count <= 0) return;
    const auto height = static_cast<float>(f.pixels[axis_y]),
               width = static_cast<float>(f.pixels[axis_x]);
    const float share = 1 / (static_cast<float>(vs.count) * static_cast<float>(us.count));
    // Only samples that fall within the map's shadow on each of the box's axes can be on it.
    const float dx = width / 2 - f.centre[axis_x], dy = height / 2 - f.centre[axis_y];
    const Window rows =
        near(vs, dx * f.sin + dy * f.cos, fabsf(f.sin) * width + fabsf(f.cos) * height);
    const Window columns =
        near(us, dx * f.cos - dy * f.sin, fabsf(f.cos) * width + fabsf(f.sin) * height);
    for (int i = rows.low; i < rows.high; ++i) {
      const float v = position_of(vs, i);
      for (int j = columns.low; j < columns.high; ++j) {
        const float u = position_of(us, j);
        const AxisSample y =
            axis_sample(v * f.cos - u * f.sin + f.centre[axis_y], f.pixels[axis_y], -1, height);
        const AxisSample x =
            axis_sample(v * f.sin + u * f.cos + f.centre[axis_x], f.pixels[axis_x], -1, width);
        if (y.inside && x.inside) body(y, x, share);
      }
    }
  }

 private:
  ROIKIT_HOST_DEVICE static Window near(const BinSamples& all, float middle, float length) {
    if (all.count <= 16 || all.size < 0) return {0, all.count};
    constexpr float slack = 16;  // coordinates up to 2^24 round by a few pixels
    return {first_sample_past(all, middle - length / 2 - slack),
            first_sample_past(all, middle + length / 2 + slack)};
  }
};

/// Calls `body(pixel, weight)` for the four corners of a sample.
template <class Body>
ROIKIT_HOST_DEVICE void for_corners(const AxisSample& y, const AxisSample& x, float share,
                                    int width, Body body) {
  const float top = (1 - y.fraction) * share, bottom = y.fraction * share;
  body(y.low * width + x.low, top * (1 - x.fraction));
  body(y.low * width + x.high, top * x.fraction);
  body(y.high * width + x.low, bottom * (1 - x.fraction));
  body(y.high * width + x.high, bottom * x.fraction);
}

}  // namespace roikit
