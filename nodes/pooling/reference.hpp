// The reference path of the pooling operators: one output element at a time, and no tap tables.
#pragma once

#include <functional>

#include "nodes/pooling/ports.hpp"

namespace roikit {

/// One channel of one image.
template <class Real>
class Plane {
 public:
  Plane(const PoolProblem& problem, int64_t image, int64_t channel)
      : x_{problem.x, problem.type}, width_(problem.pixels[axis_x]) {
    const Strides strides = Strides::of(problem.layout, problem.channels, problem.map_pixels());
    start_ = strides.at(image, channel, 0);
    step_ = strides.pixel;
  }

  Real at(int y, int x) const { return x_.as<Real>(start_ + (y * width_ + x) * step_); }

  /// The four pixels around a point, each times its weight.
  std::array<Real, 4> corners(const AxisSampleOf<Real>& y, const AxisSampleOf<Real>& x) const {
    return {(1 - y.fraction) * (1 - x.fraction) * at(y.low, x.low),
            (1 - y.fraction) * x.fraction * at(y.low, x.high),
            y.fraction * (1 - x.fraction) * at(y.high, x.low),
            y.fraction * x.fraction * at(y.high, x.high)};
  }

  /// Exactly 0 outside the map.
  Real read(const AxisSampleOf<Real>& y, const AxisSampleOf<Real>& x) const {
    if (!y.inside || !x.inside) return 0;
    const std::array<Real, 4> terms = corners(y, x);
    return terms[0] + terms[1] + terms[2] + terms[3];
  }

 private:
  Reals x_;
  int64_t width_, start_, step_;
};

template <class Real>
struct OutputElement {
  const PoolProblem& problem;
  const BoxOf<Real>& box;
  int64_t image, d;
  Bin bin;

  Plane<Real> plane(int64_t channel) const { return {problem, image, channel}; }
  /// The channel that position-sensitive pooling gives this element.
  Plane<Real> plane_of_bin(const PoolShape& shape) const {
    return plane((d * shape.bins[axis_y] + bin.at[axis_y]) * shape.bins[axis_x] + bin.at[axis_x]);
  }
};

/// Takes a pixel of a plane, and its weight in a bin. The same pixel may come again.
using Spread = std::function<void(int64_t pixel, double weight)>;

/// The four pixels of a read that counts `share` in its bin.
template <class Real>
void spread_sample(const AxisSampleOf<Real>& y, const AxisSampleOf<Real>& x, int64_t width,
                   double share, const Spread& to) {
  if (!y.inside || !x.inside) return;
  to(y.low * width + x.low, share * (1 - y.fraction) * (1 - x.fraction));
  to(y.low * width + x.high, share * (1 - y.fraction) * x.fraction);
  to(y.high * width + x.low, share * y.fraction * (1 - x.fraction));
  to(y.high * width + x.high, share * y.fraction * x.fraction);
}

/// An operator's reference, in one arithmetic.
template <class Real>
struct PoolReference {
  Real scale;
  std::function<Real(const OutputElement<Real>&)> value;
  /// Where a bin's gradient goes, if the bin is a sum and the operator has a gradient.
  std::function<void(const BoxOf<Real>&, const Bin&, const Spread&)> spread{};
};

template <class Real>
std::unique_ptr<Kernel> make_reference_pool(const PoolSignature& signature,
                                            const PoolReference<Real>& reference);

}  // namespace roikit
