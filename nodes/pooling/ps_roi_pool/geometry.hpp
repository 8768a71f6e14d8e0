// Which pixels PsRoiPool's bins read.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

struct PsRoiPoolGeometry {
  using Mode = PsRoiPoolParams::Mode;

  PoolShape shape;
  float scale;
  Mode mode;

  ROIKIT_HOST_DEVICE Window window(const Box& box, const Bin& bin, int axis) const {
    const int p = bin.at[axis], bins = shape.bins[axis], pixels = box.pixels[axis];
    if (mode == Mode::average) {
      const int start = rounded(box.low[axis] * scale, 0), end = rounded(box.high[axis] * scale, 0);
      // torchvision clamps the end of the range as if it were a pixel, and so loses the last one.
      return float_edges(start, end > start ? end - start : 1, p, bins, pixels - 1);
    }
    const float start = roundf(box.low[axis]) * scale, end = roundf(box.high[axis] + 1) * scale;
    const float size = (end - start > 0.1F ? end - start : 0.1F) / static_cast<float>(bins);
    const auto edge = [&](int at) {
      const float t = static_cast<float>(at) * size + start, most = static_cast<float>(pixels);
      return t > most ? most : t > 0 ? t : 0;
    };
    return {floored(edge(p)), ceiling(edge(p + 1))};
  }

  ROIKIT_HOST_DEVICE AxisSample sample(const Box& box, const Bin& bin, int axis, int cell) const {
    const float start = box.low[axis] * scale;
    const float step = (box.high[axis] * scale - start) / static_cast<float>(shape.groups[axis]);
    const float t =
        spread(start + static_cast<float>(cell) * step, start + static_cast<float>(cell + 1) * step,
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
      if (length_of(pixels) > 0) emit_window(pixels, divided(1, length_of(pixels)), emit);
      return;
    }
    const int cells = shape.groups[axis];
    for (int cell = 0; cell < cells; ++cell) {
      emit_sample(sample(box, bin, axis, cell), 1 / static_cast<float>(cells), cell, emit);
    }
  }
};

}  // namespace roikit
