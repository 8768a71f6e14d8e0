// Bins that are windows of whole pixels.
#pragma once

#include "nodes/common/pooling/problem.hpp"

namespace roikit {

/// The pixels [low, high) of one axis. It may be empty.
struct Window {
  int low, high;

  ROIKIT_HOST_DEVICE int size() const { return high > low ? high - low : 0; }
  ROIKIT_HOST_DEVICE Window clamped(int most) const {
    return {low < 0 ? 0 : low > most ? most : low, high < 0 ? 0 : high > most ? most : high};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void emit_to(Emit& emit, float weight) const {
    for (int pixel = low; pixel < high; ++pixel) emit(pixel, weight);
  }
};

/// Bin `p` of `bins` over `length` pixels from `start`, in f32. The last can reach one pixel too
/// far, as it does in the engines.
ROIKIT_HOST_DEVICE inline Window float_edges(int start, int length, int p, int bins) {
  const float size = static_cast<float>(length) / static_cast<float>(bins);
  return {start + floored(static_cast<float>(p) * size),
          start + ceiling(static_cast<float>(p + 1) * size)};
}

/// Halves go away from zero.
template <class Real>
ROIKIT_HOST_DEVICE int rounded(Real v) {
  const int whole = static_cast<int>(v);
  const Real rest = v - static_cast<Real>(whole);
  return whole + static_cast<int>(rest >= Real{0.5}) - static_cast<int>(rest <= Real{-0.5});
}

}  // namespace roikit
