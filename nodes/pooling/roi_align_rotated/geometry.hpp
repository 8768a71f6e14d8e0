// Where the samples of a rotated box lie. To the pooling kernels its bins are one row, whose x taps
// each name a whole pixel.
#pragma once

#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

/// A box on the map. Arrays go by axis.
template <class Real>
struct RotatedFrameOf {
  Real centre[2], size[2];
  Real cos, sin;
  int pixels[2];
};
using RotatedFrame = RotatedFrameOf<float>;

template <class Real>
struct RotatedGeometryOf {
  PoolShape shape;
  Real scale;
  int bins[2];
  int sampling_ratio;
  bool shifted;
  double radians_a_unit;  ///< Negative for clockwise.

  ROIKIT_HOST_DEVICE RotatedFrameOf<Real> frame(const BoxOf<Real>& box) const {
    const auto angle = static_cast<Real>(box.angle * radians_a_unit);
    RotatedFrameOf<Real> f{.cos = static_cast<Real>(::cos(double{angle})),
                           .sin = static_cast<Real>(::sin(double{angle})),
                           .pixels = {box.pixels[0], box.pixels[1]}};
    for (int axis = 0; axis < 2; ++axis) {
      f.centre[axis] = box.centre(axis) * scale - (shifted ? 0.5F : 0);
      f.size[axis] = !shifted && box.size(axis) * scale < 1 ? 1 : box.size(axis) * scale;
    }
    return f;
  }

  ROIKIT_HOST_DEVICE BinSamplesOf<Real> samples(const RotatedFrameOf<Real>& f, int axis,
                                                int bin) const {
    const Real step = divided(f.size[axis], bins[axis]);
    return {.origin = -f.size[axis] / 2 + static_cast<Real>(bin) * step,
            .size = step,
            .count = sampling_ratio > 0 ? sampling_ratio : ceiling(step)};
  }

  /// Calls `body(y, x, share)` with each sample of a bin that is on the map. The bin is the sum of
  /// their values times their shares.
  template <class Body>
  ROIKIT_HOST_DEVICE void for_samples(const RotatedFrameOf<Real>& f, int bin, Body body) const {
    const BinSamplesOf<Real> vs = samples(f, axis_y, bin / bins[axis_x]),
                             us = samples(f, axis_x, bin % bins[axis_x]);
    if (vs.count <= 0 || us.count <= 0) return;
    const auto height = static_cast<Real>(f.pixels[axis_y]),
               width = static_cast<Real>(f.pixels[axis_x]);
    const Real share = 1 / (static_cast<Real>(vs.count) * static_cast<Real>(us.count));
    // Only samples that fall within the map's shadow on each of the box's axes can be on it.
    const Real dx = width / 2 - f.centre[axis_x], dy = height / 2 - f.centre[axis_y];
    const Window rows =
        near(vs, dx * f.sin + dy * f.cos, fabs(f.sin) * width + fabs(f.cos) * height);
    const Window columns =
        near(us, dx * f.cos - dy * f.sin, fabs(f.cos) * width + fabs(f.sin) * height);
    for (int i = rows.low; i < rows.high; ++i) {
      const Real v = position_of(vs, i);
      for (int j = columns.low; j < columns.high; ++j) {
        const Real u = position_of(us, j);
        const AxisSampleOf<Real> y = axis_sample(v * f.cos - u * f.sin + f.centre[axis_y],
                                                 f.pixels[axis_y], Real(-1), height);
        const AxisSampleOf<Real> x = axis_sample(v * f.sin + u * f.cos + f.centre[axis_x],
                                                 f.pixels[axis_x], Real(-1), width);
        if (y.inside && x.inside) body(y, x, share);
      }
    }
  }

 private:
  ROIKIT_HOST_DEVICE static Window near(const BinSamplesOf<Real>& all, Real middle, Real length) {
    if (all.count <= 16 || all.size < 0) return {0, all.count};
    constexpr Real slack = 16;  // coordinates up to 2^24 round by a few pixels
    return {first_sample_past(all, middle - length / 2 - slack),
            first_sample_past(all, middle + length / 2 + slack)};
  }
};
using RotatedGeometry = RotatedGeometryOf<float>;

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
