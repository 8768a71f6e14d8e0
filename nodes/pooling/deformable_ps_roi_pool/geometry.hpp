// Where the samples of deformable position-sensitive pooling lie.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

template <class Real>
struct DeformableGeometryOf {
  PoolShape shape;
  Real scale;
  int samples[2];
  int parts;
  Real offset_scale;

  /// The samples of one bin along one axis.
  struct Line {
    Real origin, step;
    int pixels;

    ROIKIT_HOST_DEVICE AxisSampleOf<Real> sample(int i) const {
      return axis_sample(origin + static_cast<Real>(i) * step, pixels, Real(-0.5),
                         static_cast<Real>(pixels) - 0.5F);
    }
  };

  ROIKIT_HOST_DEVICE Real offset(const BoxOf<Real>& box, const Bin& bin, int axis) const {
    if (box.offsets.data == nullptr) return 0;
    const int size = shape.bins[axis];
    const auto part = [&](int of) {
      return parts == size ? bin.at[of] : bin.at[of] * parts / size;
    };
    // The x offset comes first.
    const int64_t channel = (box.row * box.classes + bin.of_class) * 2 + (axis == axis_x ? 0 : 1);
    return box.offsets.template as<Real>((channel * parts + part(axis_y)) * parts + part(axis_x));
  }

  ROIKIT_HOST_DEVICE Line line(const BoxOf<Real>& box, const Bin& bin, int axis) const {
    const Real start = round(box.low[axis]) * scale - 0.5F;
    const Real end = (round(box.high[axis]) + 1) * scale - 0.5F;
    const Real length = end - start > Real(0.1) ? end - start : Real(0.1);
    const Real size = length / static_cast<Real>(shape.bins[axis]);
    return {(static_cast<Real>(bin.at[axis]) * size + start) +
                (offset(box, bin, axis) * offset_scale) * length,
            size / static_cast<Real>(samples[axis]), box.pixels[axis]};
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    return int64_t{shape.bin_count()} * (2 * samples[axis] < pixels ? 2 * samples[axis] : pixels);
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void taps(const Box& box, const Bin& bin, int axis, Emit&& emit) const {
    const Line all = line(box, bin, axis);
    // The mean is of the inside samples alone, and those form one run.
    int first = 0, last = samples[axis];
    while (first < last && !all.sample(first).inside) ++first;
    while (first < last && !all.sample(last - 1).inside) --last;
    if (first == last) return;
    TapMerger<WeightSum, Emit> merger(emit, 1 / static_cast<float>(last - first));
    for (int i = first; i < last; ++i) merger.add(all.sample(i));
    merger.finish();
  }
};
using DeformableGeometry = DeformableGeometryOf<float>;

}  // namespace roikit
