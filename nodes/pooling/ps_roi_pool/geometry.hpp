// Which pixels PsRoiPool's bins read.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

template <class Real>
struct PsRoiPoolGeometryOf {
  using Mode = PsRoiPoolParams::Mode;

  PoolShape shape;
  Real scale;
  Mode mode;
  /// torchvision's forward pass clamps the end of a range as if it were a pixel, and so loses the
  /// last one. Its backward pass does not.
  int lost_pixels = 1;

  ROIKIT_HOST_DEVICE Window window(const BoxOf<Real>& box, const Bin& bin, int axis) const {
    const int p = bin.at[axis], bins = shape.bins[axis], pixels = box.pixels[axis];
    if (mode == Mode::average) {
      const int start = rounded(box.low[axis] * scale, Real(0)),
                end = rounded(box.high[axis] * scale, Real(0));
      return real_edges(start, static_cast<Real>(end > start ? end - start : 1), p, bins,
                        pixels - lost_pixels);
    }
    const Real start = round(box.low[axis]) * scale, end = round(box.high[axis] + 1) * scale;
    const Real size = (end - start > Real(0.1) ? end - start : Real(0.1)) / static_cast<Real>(bins);
    const auto edge = [&](int at) {
      const Real t = static_cast<Real>(at) * size + start, most = static_cast<Real>(pixels);
      if (t > most) return most;
      return t > 0 ? t : 0;
    };
    return {floored(edge(p)), ceiling(edge(p + 1))};
  }

  ROIKIT_HOST_DEVICE AxisSampleOf<Real> sample(const BoxOf<Real>& box, const Bin& bin, int axis,
                                               int cell) const {
    const Real start = box.low[axis] * scale;
    const Real step = (box.high[axis] * scale - start) / static_cast<Real>(shape.groups[axis]);
    const Real t =
        spread(start + static_cast<Real>(cell) * step, start + static_cast<Real>(cell + 1) * step,
               bin.at[axis], shape.bins[axis], box.pixels[axis]);
    return strict_sample(t, box.pixels[axis]);
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    return mode == Mode::bilinear ? int64_t{2} * shape.bins[axis] * shape.groups[axis]
                                  : taps_of_adjacent_bins(shape.bins[axis], pixels);
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void taps(const Box& box, const Bin& bin, int axis, Emit&& emit) const {
    if (mode != Mode::bilinear) {
      const Window pixels = window(box, bin, axis);
      if (length_of(pixels) > 0) emit_window(pixels, divided(1.F, length_of(pixels)), emit);
      return;
    }
    const int cells = shape.groups[axis];
    for (int cell = 0; cell < cells; ++cell) {
      emit_sample(sample(box, bin, axis, cell), 1 / static_cast<float>(cells), cell, emit);
    }
  }
};
using PsRoiPoolGeometry = PsRoiPoolGeometryOf<float>;

}  // namespace roikit
