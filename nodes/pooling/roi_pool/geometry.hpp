// RoiPool's taps.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

#include "nodes/pooling/roi_pool/bins.h"

template <class Real>
struct RoiPoolGeometryOf {
  using Method = RoiPoolParams::Method;

  PoolShape shape;
  Real scale;
  Method method;

  ROIKIT_HOST_DEVICE int edges() const {
    if (method == Method::max_exact) return edges_exact;
    return method == Method::max_summed ? edges_summed : edges_in_reals;
  }

  ROIKIT_HOST_DEVICE Window window(const BoxOf<Real>& box, const Bin& bin, int axis) const {
    return max_window(scale, edges(), box.low[axis], box.high[axis], bin.at[axis], shape.bins[axis],
                      box.pixels[axis]);
  }

  ROIKIT_HOST_DEVICE AxisSampleOf<Real> sample(const BoxOf<Real>& box, const Bin& bin,
                                               int axis) const {
    return bilinear_point(box.low[axis], box.high[axis], bin.at[axis], shape.bins[axis],
                          box.pixels[axis]);
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    return method == Method::bilinear ? int64_t{2} * shape.bins[axis]
                                      : taps_of_adjacent_bins(shape.bins[axis], pixels);
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void taps(const Box& box, const Bin& bin, int axis, Emit&& emit) const {
    if (method == Method::bilinear) return emit_sample(sample(box, bin, axis), 1, 0, emit);
    emit_window(window(box, bin, axis), 1, emit);
  }
};
using RoiPoolGeometry = RoiPoolGeometryOf<float>;

}  // namespace roikit
