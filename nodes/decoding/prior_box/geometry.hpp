// Where the prior boxes of a grid lie.
#pragma once

#include "base/elements.hpp"
#include "roikit/operators.hpp"

namespace roikit {

using Prior = PriorBoxParams::Prior;

/// One call's sizes and rules. Arrays go x first, as a box's coordinates do.
template <class Real>
struct PriorGridOf {
  int64_t cells[2];
  int64_t priors;  ///< In a cell.
  Real image[2], step[2];
  Real size_unit;
  PriorBoxParams::Clip clip;
  bool normalized;
  Real variance[4];

  ROIKIT_HOST_DEVICE int64_t boxes() const { return cells[0] * cells[1] * priors; }

  /// Coordinate k of x1, y1, x2, y2, for the column or the row `cell`.
  ROIKIT_HOST_DEVICE Real coordinate(const Prior& prior, int k, int64_t cell) const {
    const bool is_x = k % 2 == 0, is_far = k >= 2;
    const Real centre = (static_cast<Real>(cell) + (is_x ? prior.offset_x : prior.offset_y)) *
                            (is_x ? step[0] : step[1]) +
                        (is_x ? prior.shift_x : prior.shift_y);
    const Real half = (is_x ? prior.width : prior.height) * size_unit * 0.5F;
    Real value = is_far ? centre + half : centre - half;
    if (normalized) {
      value /= is_x ? image[0] : image[1];
    } else if (is_far) {
      value -= 1;
    }
    if (clip == PriorBoxParams::Clip::none) return value;
    const bool both = clip == PriorBoxParams::Clip::all;
    if ((both || !is_far) && value < 0) return 0;
    return (both || is_far) && value > 1 ? 1 : value;
  }
};
using PriorGrid = PriorGridOf<float>;

}  // namespace roikit
