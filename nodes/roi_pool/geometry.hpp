// Which pixels RoiPool's bins cover.
#pragma once

#include "nodes/common/pooling/bilinear.hpp"
#include "nodes/common/pooling/window.hpp"

namespace roikit {

struct RoiPoolGeometry {
  using Method = RoiPoolParams::Method;

  PoolShape shape;
  float scale;
  Method method;

  ROIKIT_HOST_DEVICE int corner(float v) const {
    return method == Method::max_exact ? rounded(double{v} * scale) : rounded(v * scale);
  }

  ROIKIT_HOST_DEVICE Window window(const Box& box, const Bin& bin, int axis) const {
    const int start = corner(box.low[axis]), end = corner(box.high[axis]);
    const int length = end > start ? end - start + 1 : 1, p = bin.at[axis], bins = shape.bins[axis];
    if (method == Method::max) return float_edges(start, length, p, bins).clamped(box.pixels[axis]);
    // Split so that no product leaves 32 bits.
    const int whole = length / bins, rest = length % bins;
    return Window{start + p * whole + p * rest / bins,
                  start + (p + 1) * whole + ((p + 1) * rest + bins - 1) / bins}
        .clamped(box.pixels[axis]);
  }

  ROIKIT_HOST_DEVICE AxisSample sample(const Box& box, const Bin& bin, int axis) const {
    const int p = bin.at[axis], bins = shape.bins[axis], pixels = box.pixels[axis];
    // OpenVINO pins the last point, so that rounding cannot push it off the map.
    const float t = bins > 1 && p == bins - 1
                        ? box.high[axis] * static_cast<float>(pixels - 1)
                        : spread(box.low[axis], box.high[axis], p, bins, pixels);
    return strict_sample(t, pixels);
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    return method == Method::bilinear ? int64_t{2} * shape.bins[axis]
                                      : taps_of_adjacent_bins(shape.bins[axis], pixels);
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void taps(const Box& box, const Bin& bin, int axis, Emit&& emit) const {
    if (method == Method::bilinear) return emit_sample(sample(box, bin, axis), 1, 0, emit);
    window(box, bin, axis).emit_to(emit, 1);
  }
};

}  // namespace roikit
