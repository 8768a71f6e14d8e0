// RoiAlign's taps. PsRoiAlign has the same geometry.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

#include "nodes/pooling/roi_align/samples.h"

using BinSamples = BinSamplesOf<float>;

/// Calls `body` with each inside sample, in rising order of position. Returns their number.
template <class Body>
ROIKIT_HOST_DEVICE int for_inside(const BinSamples& all, Body&& body) {
  const Window near = samples_near_map(all);
  int inside = 0;
  for (int i = near.low; i < near.high; ++i) {
    const AxisSample one = sample_of(all, all.size < 0 ? all.count - 1 - i : i);
    if (!one.inside) continue;
    body(one);
    ++inside;
  }
  return inside;
}

/// Of all the weights that a pixel gets, only the largest or the smallest can give the maximum.
struct WeightRange {
  float least = 2, most = -1;
  ROIKIT_HOST_DEVICE void add(float weight) {
    least = weight < least ? weight : least;
    most = weight > most ? weight : most;
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void emit_to(Emit& emit, int pixel, float /*factor*/) const {
    if (most >= 0) emit(pixel, most);
    if (least < most) emit(pixel, least);
  }
};

template <class Real>
struct RoiAlignGeometryOf {
  PoolShape shape;
  Real scale;
  AlignRuleOf<Real> rule;

  ROIKIT_HOST_DEVICE BinSamplesOf<Real> samples(const BoxOf<Real>& box, const Bin& bin,
                                                int axis) const {
    return bin_samples(rule, box.low[axis], box.high[axis], bin.at[axis], shape.bins[axis],
                       box.pixels[axis]);
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    const int64_t bins = shape.bins[axis], fixed = 2 * bins * rule.sampling_ratio;
    // Adaptive samples are over half a pixel apart, unless a bin has just one.
    int64_t most = 4 * (pixels + bins + 64);
    if (shape.reduce == jit::Reduce::sample_max) return fixed > 0 ? fixed : most;
    most = taps_of_adjacent_bins(shape.bins[axis], pixels);
    if (shape.reduce == jit::Reduce::weighted_max) most = 2 * most + bins;
    return fixed > 0 && fixed < most ? fixed : most;
  }

  template <class Emit>
  ROIKIT_HOST_DEVICE void taps(const Box& box, const Bin& bin, int axis, Emit&& emit) const {
    const BinSamples all = samples(box, bin, axis);
    if (shape.reduce == jit::Reduce::sample_max) {
      for_inside(all, [&](const AxisSample& sample) {
        emit(sample.low, 1 - sample.fraction);
        emit(sample.high, sample.fraction);
      });
    } else if (shape.reduce == jit::Reduce::weighted_max) {
      TapMerger<WeightRange, Emit> merger(emit, 1);
      const int inside = for_inside(all, [&](const AxisSample& sample) { merger.add(sample); });
      merger.finish();
      // An outside sample offers 0 to the maximum, as any pixel of weight 0 does.
      if (inside > 0 && inside < all.count) emit(merger.last_pixel(), 0.F);
    } else if (all.count > 0) {
      TapMerger<WeightSum, Emit> merger(emit, 1 / static_cast<float>(all.count));
      for_inside(all, [&](const AxisSample& sample) { merger.add(sample); });
      merger.finish();
    }
  }
};
using RoiAlignGeometry = RoiAlignGeometryOf<float>;

}  // namespace roikit
