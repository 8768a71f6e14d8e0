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

  /// Where a point lies that is `v` and `u` from the centre, along the box's own axes.
  ROIKIT_HOST_DEVICE Real on_map(int axis, Real v, Real u) const {
    return (axis == axis_y ? v * cos - u * sin : v * sin + u * cos) + centre[axis];
  }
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

  ROIKIT_HOST_DEVICE static SampleOf<Real> sample_at(const RotatedFrameOf<Real>& f, Real v,
                                                     Real u) {
    const auto along = [&](int axis) {
      return axis_sample(f.on_map(axis, v, u), f.pixels[axis], Real(-1),
                         static_cast<Real>(f.pixels[axis]));
    };
    return {along(axis_y), along(axis_x)};
  }

  /// Calls `body(y, x, share)` with each sample of a bin that is on the map. The bin is the sum of
  /// their values times their shares.
  template <class Body>
  ROIKIT_HOST_DEVICE void for_samples(const RotatedFrameOf<Real>& f, int bin, Body body) const {
    const Window whole[2] = {{0, f.pixels[axis_y]}, {0, f.pixels[axis_x]}};
    for_samples_near(f, bin, whole, body);
  }

  /// The same, but it may leave out samples that are far from a part of the map.
  template <class Body>
  ROIKIT_HOST_DEVICE void for_samples_near(const RotatedFrameOf<Real>& f, int bin,
                                           const Window* part, Body body) const {
    const BinSamplesOf<Real> vs = samples(f, axis_y, bin / bins[axis_x]),
                             us = samples(f, axis_x, bin % bins[axis_x]);
    if (vs.count <= 0 || us.count <= 0) return;
    const auto height = static_cast<Real>(length_of(part[axis_y])),
               width = static_cast<Real>(length_of(part[axis_x]));
    const Real centre_y = f.centre[axis_y] - static_cast<Real>(part[axis_y].low),
               centre_x = f.centre[axis_x] - static_cast<Real>(part[axis_x].low);
    const Real share = 1 / (static_cast<Real>(vs.count) * static_cast<Real>(us.count));
    // Only samples that fall within the part's shadow on each of the box's axes can be on it.
    const Real dx = width / 2 - centre_x, dy = height / 2 - centre_y;
    const Window rows =
        near(vs, dx * f.sin + dy * f.cos, fabs(f.sin) * width + fabs(f.cos) * height);
    const Window columns =
        near(us, dx * f.cos - dy * f.sin, fabs(f.cos) * width + fabs(f.sin) * height);
    for (int i = rows.low; i < rows.high; ++i) {
      const Real v = position_of(vs, i);
      // A slanted row crosses a thin map in a small part of that shadow.
      Window crossing = columns;
      if (length_of(columns) > many_samples) {
        narrow_to_map(crossing, us, v * f.cos + centre_y, -f.sin, height);
        narrow_to_map(crossing, us, v * f.sin + centre_x, f.cos, width);
      }
      for (int j = crossing.low; j < crossing.high; ++j) {
        const SampleOf<Real> one = sample_at(f, v, position_of(us, j));
        if (one.y.inside && one.x.inside) body(one.y, one.x, share);
      }
    }
  }

 private:
  static constexpr Real slack = 16;         // coordinates up to 2^24 round by a few pixels
  static constexpr int many_samples = 128;  // fewer take less time than a search among them

  ROIKIT_HOST_DEVICE static Window near(const BinSamplesOf<Real>& all, Real middle, Real length) {
    if (all.count <= 16 || all.size < 0) return {0, all.count};
    return {first_sample_past(all, middle - length / 2 - slack),
            first_sample_past(all, middle + length / 2 + slack)};
  }

  // Leaves the samples u for which `start + slope * u` is near [0, pixels].
  ROIKIT_HOST_DEVICE static void narrow_to_map(Window& window, const BinSamplesOf<Real>& all,
                                               Real start, Real slope, Real pixels) {
    // A flatter row stays within the slack for as long as any box is.
    if (fabs(slope) < Real(0x1p-22)) return;
    const Window own = near(all, (pixels / 2 - start) / slope, (pixels + 2 * slack) / fabs(slope));
    if (own.low > window.low) window.low = own.low;
    if (own.high < window.high) window.high = own.high;
  }
};
using RotatedGeometry = RotatedGeometryOf<float>;

}  // namespace roikit
