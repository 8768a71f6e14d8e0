// A bilinear read along one axis, and the merging of a bin's reads into few taps.
#pragma once

#include "jit/base/arithmetic.hpp"

namespace roikit {

/// `fraction` of the read comes from pixel `high`, and the rest from `low`.
struct AxisSample {
  int low = 0, high = 0;
  float fraction = 0;
  bool inside = false;
};

/// The read at `t`, which is outside unless it is in [least, most].
ROIKIT_HOST_DEVICE inline AxisSample axis_sample(float t, int pixels, float least, float most) {
  if (!(t >= least && t <= most)) return {};  // negated so that NaN is outside too
  if (t < 0) t = 0;
  const int low = static_cast<int>(t);
  if (low >= pixels - 1) return {pixels - 1, pixels - 1, 0, true};
  return {low, low + 1, t - static_cast<float>(low), true};
}

/// A read of which nothing lies off the map.
ROIKIT_HOST_DEVICE inline AxisSample strict_sample(float t, int pixels) {
  return axis_sample(t, pixels, 0, static_cast<float>(pixels - 1));
}

/// Point `p` of `points` from `a` to `b`, which are fractions of the map. A lone one is the middle.
ROIKIT_HOST_DEVICE inline float spread(float a, float b, int p, int points, int pixels) {
  const auto last = static_cast<float>(pixels - 1);
  if (points == 1) return (0.5F * (a + b)) * last;
  return static_cast<float>(p) * (((b - a) * last) / static_cast<float>(points - 1)) + a * last;
}

/// The taps of one read by itself, scaled by `factor`.
template <class Emit>
ROIKIT_HOST_DEVICE void emit_sample(const AxisSample& sample, float factor, int cell, Emit& emit) {
  if (!sample.inside) return;
  emit(sample.low, (1 - sample.fraction) * factor, cell);
  if (sample.fraction != 0) emit(sample.high, sample.fraction * factor, cell);
}

/// The total weight of one pixel.
struct WeightSum {
  float sum = 0;
  ROIKIT_HOST_DEVICE void add(float weight) { sum += weight; }
  template <class Emit>
  ROIKIT_HOST_DEVICE void emit_to(Emit& emit, int pixel, float factor) const {
    if (sum != 0) emit(pixel, sum * factor);
  }
};

/// Takes inside samples in rising order, and emits each distinct pixel once. A bin then costs its
/// pixels, not four for every sample.
template <class Weights, class Emit>
class TapMerger {
 public:
  ROIKIT_HOST_DEVICE TapMerger(Emit& emit, float factor) : emit_(emit), factor_(factor) {}

  ROIKIT_HOST_DEVICE void add(const AxisSample& sample) {
    if (sample.low != pixel_) {
      here_.emit_to(emit_, pixel_, factor_);
      if (sample.low == pixel_ + 1) {
        here_ = next_;
      } else {
        next_.emit_to(emit_, pixel_ + 1, factor_);
        here_ = {};
      }
      next_ = {};
      pixel_ = sample.low;
    }
    here_.add(1 - sample.fraction);
    sample.high == sample.low ? here_.add(0) : next_.add(sample.fraction);
  }

  ROIKIT_HOST_DEVICE void finish() {
    here_.emit_to(emit_, pixel_, factor_);
    next_.emit_to(emit_, pixel_ + 1, factor_);
  }

  /// The low pixel of the last sample; negative if there was none.
  ROIKIT_HOST_DEVICE int last_pixel() const { return pixel_; }

 private:
  Emit& emit_;
  float factor_;
  int pixel_ = -2;
  Weights here_, next_;
};

}  // namespace roikit
