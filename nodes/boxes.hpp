// Upright boxes: how they are decoded, and how much they overlap. The CPU and the GPU round every
// step alike, so that both decide alike at a threshold.
#pragma once

#include <cmath>

#include "base/elements.hpp"

namespace roikit {

/// Unlike fminf and fmaxf, these are one instruction on baseline x86-64. Given NaN they return `b`.
template <class Real>
ROIKIT_HOST_DEVICE Real lesser(Real a, std::type_identity_t<Real> b) {
  return a < b ? a : b;
}
template <class Real>
ROIKIT_HOST_DEVICE Real greater(Real a, std::type_identity_t<Real> b) {
  return a > b ? a : b;
}

/// Through f64, since the f32 functions of the CPU and the GPU differ in the last place.
template <class Real>
ROIKIT_HOST_DEVICE Real same_exp(Real v) {
  return static_cast<Real>(exp(double{v}));
}
template <class Real>
ROIKIT_HOST_DEVICE Real same_sigmoid(Real v) {
  return static_cast<Real>(1 / (1 + exp(-double{v})));
}

/// exp(x) for x up to 0, within 2 ulp, and 0 where that is subnormal. It is made of plain products
/// and sums, so vectors, a GPU and the reference all give the same bits.
ROIKIT_HOST_DEVICE inline float exp_of_gap(float x) {
  // Adding this rounds to a whole number, and leaves that in the low bits.
  constexpr float rounder = 0x1.8p23F;
  // ln 2, in a part that is short enough for exact products, and the rest.
  constexpr float ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F, log2_e = 1.44269504F;
  constexpr float least = -87;
  const float shifted = x * log2_e + rounder, octaves = shifted - rounder;
  const float r = x - octaves * ln2_high - octaves * ln2_low;
  // Taylor's series, for |r| up to ln 2 / 2, in pairs of terms that need not wait for one another.
  const float r2 = r * r;
  const float rest = (0.5F + r * (1.F / 6)) + r2 * (1.F / 24 + r * (1.F / 120)) +
                     r2 * r2 * (1.F / 720 + r * (1.F / 5040));
  const float sum = 1 + (r + r2 * rest);
  const auto power = bits_as<float>((bits_as<uint32_t>(shifted) << 23) + bits_as<uint32_t>(1.F));
  return x < least ? 0 : sum * power;
}

template <class Real>
struct CornersOf {
  Real x1, y1, x2, y2;

  ROIKIT_HOST_DEVICE static CornersOf at(const Reals& values, int64_t first, int64_t step = 1) {
    return {values.as<Real>(first), values.as<Real>(first + step),
            values.as<Real>(first + 2 * step), values.as<Real>(first + 3 * step)};
  }
  ROIKIT_HOST_DEVICE static CornersOf around(Real x, Real y, Real width, Real height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  /// Reads its four numbers as a centre and a size.
  ROIKIT_HOST_DEVICE CornersOf from_centre() const { return around(x1, y1, x2, y2); }

  /// With the lower value of each axis first.
  ROIKIT_HOST_DEVICE CornersOf sorted() const {
    return {x1 > x2 ? x2 : x1, y1 > y2 ? y2 : y1, x1 > x2 ? x1 : x2, y1 > y2 ? y1 : y2};
  }

  /// The one decoder: `deltas` move the centre by fractions of the size, and scale the size by
  /// their exp. With `extra` at 1, this box's far edges are inclusive.
  ROIKIT_HOST_DEVICE CornersOf stretched_by(const CornersOf& deltas, Real extra) const {
    const Real width = x2 - x1 + extra, height = y2 - y1 + extra;
    return around(x1 + width / 2 + deltas.x1 * width, y1 + height / 2 + deltas.y1 * height,
                  same_exp(deltas.x2) * width, same_exp(deltas.y2) * height);
  }
  /// The same, where the result's far edges are inclusive too.
  ROIKIT_HOST_DEVICE CornersOf moved_by(const CornersOf& deltas, Real extra) const {
    const CornersOf box = stretched_by(deltas, extra);
    return {box.x1, box.y1, box.x2 - extra, box.y2 - extra};
  }
  /// As deltas: with a size that grows at most 62.5-fold, which is Detectron's 1000 / 16.
  ROIKIT_HOST_DEVICE CornersOf with_bounded_growth() const {
    constexpr auto most = static_cast<Real>(4.135166556742356);
    return {x1, y1, lesser(most, x2), lesser(most, y2)};
  }

  /// Within [0, right] and [0, bottom]. A NaN stays.
  ROIKIT_HOST_DEVICE CornersOf clipped(Real right, Real bottom) const {
    const auto clip = [](Real v, Real most) { return greater(Real{0}, lesser(most, v)); };
    return {clip(x1, right), clip(y1, bottom), clip(x2, right), clip(y2, bottom)};
  }
  /// The same, but a NaN becomes 0.
  ROIKIT_HOST_DEVICE CornersOf clipped_to_numbers(Real right, Real bottom) const {
    const auto clip = [](Real v, Real most) { return greater(lesser(most, v), 0); };
    return {clip(x1, right), clip(y1, bottom), clip(x2, right), clip(y2, bottom)};
  }

  ROIKIT_HOST_DEVICE void write(Real* to) const {
    to[0] = x1;
    to[1] = y1;
    to[2] = x2;
    to[3] = y2;
  }
};
using Corners = CornersOf<float>;

/// A box as suppression sees it.
struct Upright {
  Corners bounds;
  float area;
  int64_t group;  ///< Boxes of two groups never meet.

  ROIKIT_HOST_DEVICE static Upright of(const Corners& c, int64_t group = 0, float extra = 0) {
    return {c, (c.x2 - c.x1 + extra) * (c.y2 - c.y1 + extra), group};
  }
};

struct OverlapRule {
  float threshold = 0;
  float extra = 0;  ///< 1 if the far edges are inclusive.
  /// If it is not negative: the share of the smaller box that the common area must be above. Such
  /// boxes may have any IoU above 0, so `threshold`, by which the indexes look for them, is then 0.
  float share_of_smaller = -1;

  OverlapRule over_the_smaller() const { return {0, extra, threshold}; }
};

/// Whether their IoU is above the threshold. A NaN coordinate makes the area NaN, and so this
/// false.
ROIKIT_HOST_DEVICE inline bool suppresses(const Upright& a, const Upright& b,
                                          const OverlapRule& rule) {
  const float across = lesser(a.bounds.x2, b.bounds.x2) - greater(a.bounds.x1, b.bounds.x1);
  const float down = lesser(a.bounds.y2, b.bounds.y2) - greater(a.bounds.y1, b.bounds.y1);
  if (!(across >= 0 && down >= 0) || a.group != b.group) return false;
  const float both = (across + rule.extra) * (down + rule.extra), either = a.area + b.area - both;
  if (rule.share_of_smaller >= 0)
    return both > 0 && either < INFINITY && both / lesser(a.area, b.area) > rule.share_of_smaller;
  // The product spares most pairs the division, and never decides a close one.
  return both >= 0.999F * rule.threshold * either && both > 0 && both / either > rule.threshold;
}

/// An f64 threshold as the f32 one that decides alike.
inline float rounded_down(double threshold) {
  const auto near = static_cast<float>(threshold);
  return near > threshold ? std::nextafter(near, -INFINITY) : near;
}

}  // namespace roikit
