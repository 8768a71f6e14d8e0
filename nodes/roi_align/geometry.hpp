// Where RoiAlign's samples lie. PsRoiAlign has the same geometry.
#pragma once

#include "nodes/common/pooling/bilinear.hpp"
#include "nodes/common/pooling/problem.hpp"

namespace roikit {

/// The samples of one bin along one axis.
struct BinSamples {
  float origin, size;  ///< Of the bin.
  int count;           ///< May be 0 or negative, and then the bin is 0.
  int pixels;
  bool divide_first;

  ROIKIT_HOST_DEVICE float position(int i) const {
    const float middle = static_cast<float>(i) + 0.5F, g = static_cast<float>(count);
    return origin + (divide_first ? middle * (size / g) : (middle * size) / g);
  }
  ROIKIT_HOST_DEVICE AxisSample sample(int i) const {
    return axis_sample(position(i), pixels, -1, static_cast<float>(pixels));
  }

  /// All samples outside [first, last) are off the map. This bounds the work on a huge box.
  struct Range {
    int first, last;
  };
  ROIKIT_HOST_DEVICE Range near_map() const {
    if (count <= 16 || size < 0) return {0, count};
    return {first_where([](float t) { return t >= -1; }),
            first_where([this](float t) { return t > static_cast<float>(pixels); })};
  }

  /// Calls `body` with each inside sample, in rising order of position. Returns their number.
  template <class Body>
  ROIKIT_HOST_DEVICE int for_inside(Body&& body) const {
    const Range range = near_map();
    int inside = 0;
    for (int i = range.first; i < range.last; ++i) {
      const AxisSample one = sample(size < 0 ? count - 1 - i : i);
      if (!one.inside) continue;
      body(one);
      ++inside;
    }
    return inside;
  }

 private:
  // Positions never fall as i rises, since every rounded operation is monotonic.
  template <class Test>
  ROIKIT_HOST_DEVICE int first_where(Test test) const {
    int low = 0, high = count;
    while (low < high) {
      const int middle = low + (high - low) / 2;
      if (test(position(middle))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }
};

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

struct RoiAlignGeometry {
  PoolShape shape;
  float scale;
  int sampling_ratio;
  RoiAlignParams::Alignment alignment;
  bool divide_first;

  ROIKIT_HOST_DEVICE float on_map(float v) const {
    using Alignment = RoiAlignParams::Alignment;
    if (alignment == Alignment::plain) return v * scale;
    return (alignment == Alignment::centred ? v + 0.5F : v) * scale - 0.5F;
  }

  ROIKIT_HOST_DEVICE BinSamples samples(const Box& box, const Bin& bin, int axis) const {
    const float start = on_map(box.low[axis]);
    float length = on_map(box.high[axis]) - start;
    if (alignment == RoiAlignParams::Alignment::plain && length < 1) length = 1;
    // The half pixel of `centred`, times an enormous scale, escapes the limit on coordinates.
    if (!(fabsf(start) <= 0x1p26F && fabsf(length) <= 0x1p26F)) return {0, 0, 0, 1, false};
    const float size = length / static_cast<float>(shape.bins[axis]);
    return {start + static_cast<float>(bin.at[axis]) * size, size,
            sampling_ratio > 0 ? sampling_ratio : ceiling(size), box.pixels[axis], divide_first};
  }

  ROIKIT_HOST_DEVICE int64_t max_taps(int axis, int pixels) const {
    const int64_t bins = shape.bins[axis], fixed = 2 * bins * sampling_ratio;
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
      all.for_inside([&](const AxisSample& sample) {
        emit(sample.low, 1 - sample.fraction);
        emit(sample.high, sample.fraction);
      });
    } else if (shape.reduce == jit::Reduce::weighted_max) {
      TapMerger<WeightRange, Emit> merger(emit, 1);
      const int inside = all.for_inside([&](const AxisSample& sample) { merger.add(sample); });
      merger.finish();
      // An outside sample offers 0 to the maximum, as any pixel of weight 0 does.
      if (inside > 0 && inside < all.count) emit(merger.last_pixel(), 0.F);
    } else if (all.count > 0) {
      TapMerger<WeightSum, Emit> merger(emit, 1 / static_cast<float>(all.count));
      all.for_inside([&](const AxisSample& sample) { merger.add(sample); });
      merger.finish();
    }
  }
};

}  // namespace roikit
