// Where the prior boxes of a grid lie.
#pragma once

#include "base/elements.hpp"
#include "roikit/operators.hpp"

namespace roikit {

using Prior = PriorBoxParams::Prior;

/// One call's sizes and rules. Arrays go x first, as a box's coordinates do.
struct PriorGrid {
  int64_t cells[2];
  int64_t priors;  ///< In a cell.
  float image[2], step[2];
  float size_unit;
  PriorBoxParams::Clip clip;
  bool normalized;
  float variance[4];

  ROIKIT_HOST_DEVICE int64_t boxes() const { return cells[0] * cells[1] * priors; }

  /// Coordinate k of x1, y1, x2, y2, for the column or the row `cell`.
  ROIKIT_HOST_DEVICE float coordinate(const Prior& prior, int k, int64_t cell) const {
    const bool is_x = k % 2 == 0, is_far = k >= 2;
    const float centre = (static_cast<float>(cell) + (is_x ? prior.offset_x : prior.offset_y)) *
                             (is_x ? step[0] : step[1]) +
                         (is_x ? prior.shift_x : prior.shift_y);
    const float half = (is_x ? prior.width : prior.height) * size_unit * 0.5F;
    float value = is_far ? centre + half : centre - half;
    value = normalized ? value / (is_x ? image[0] : image[1]) : is_far ? value - 1 : value;
    if (clip == PriorBoxParams::Clip::none) return value;
    const bool both = clip == PriorBoxParams::Clip::all;
    if ((both || !is_far) && value < 0) return 0;
    return (both || is_far) && value > 1 ? 1 : value;
  }
};

}  // namespace roikit
