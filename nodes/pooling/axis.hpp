// Geometry along one axis, and the taps that it gives.
#pragma once

#include <cmath>

#include "base/arithmetic.hpp"

#define ROIKIT_GEOMETRY ROIKIT_HOST_DEVICE inline
#define ROIKIT_REAL_GEOMETRY \
  template <class Real>      \
  ROIKIT_HOST_DEVICE
#define ROIKIT_STRUCT_OF_REALS(name) \
  template <class Real>              \
  struct name##Of
#define ROIKIT_OF_REALS(name) name##Of<Real>

namespace roikit {

using std::fabs;
using std::fma;
using std::round;

ROIKIT_REAL_GEOMETRY Real divided(Real value, int count) {
  return value / static_cast<Real>(count);
}

#include "nodes/pooling/axis.h"

/// Taps, and so all but the reference, are in f32.
using AxisSample = AxisSampleOf<float>;

/// A bilinear read.
template <class Real>
struct SampleOf {
  AxisSampleOf<Real> y, x;
};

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

template <class Emit>
ROIKIT_HOST_DEVICE void emit_window(const Window& window, float weight, Emit& emit) {
  if constexpr (requires { emit.window(window, weight); }) {
    emit.window(window, weight);
  } else {
    for (int pixel = window.low; pixel < window.high; ++pixel) emit(pixel, weight);
  }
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
    if (sample.high == sample.low) {
      here_.add(0);
    } else {
      next_.add(sample.fraction);
    }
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
