// How near a box must be to another to suppress it. The grids of the CPU and the GPU go by this.
#pragma once

#include "nodes/boxes.hpp"

namespace roikit {

/// Any other box has no IoU above 0, so it neither suppresses nor is suppressed.
template <class Box>
ROIKIT_HOST_DEVICE bool can_overlap(const Box& box) {
  return box.area > 0 && box.area < INFINITY && box.bounds.x1 <= box.bounds.x2;
}

/// Its area is so near the subnormal numbers that arithmetic on it loses digits.
template <class Box>
ROIKIT_HOST_DEVICE bool is_tiny(const Box& box) {
  return box.area < 0x1p-100F;
}

/// The threshold, less a margin for rounding. A suppressor's area is at least this share of the
/// box's.
template <class Box>
ROIKIT_HOST_DEVICE double sure_threshold(const Box& box, const OverlapRule& rule) {
  return is_tiny(box) || rule.threshold <= 0 ? 0 : 0.99 * rule.threshold;
}

/// A box's bounds along one axis, in f64 so that neither overflows.
struct Span {
  double centre, side;

  ROIKIT_HOST_DEVICE static Span of(float low, float high, const OverlapRule& rule) {
    return {(double{low} + high) / 2, double{high} - low + rule.extra};
  }
};

/// Upright boxes with an IoU above t share more than t of the longer of their sides, on each axis.
/// For turned boxes that does not hold, and this is 0.
template <class Box>
ROIKIT_HOST_DEVICE double least_shared(const Box& box, const OverlapRule& rule) {
  return std::is_same_v<Box, Upright> ? sure_threshold(box, rule) : 0;
}

/// A range of a grid's cells along one axis.
struct Cells {
  int64_t first, last;

  ROIKIT_HOST_DEVICE double count() const { return static_cast<double>(last - first + 1); }

  ROIKIT_HOST_DEVICE Cells within(const Cells& other) const {
    return {greater(first, other.first), lesser(last, other.last)};
  }

  /// Far cells, and NaN, are merged, so that the number fits.
  ROIKIT_HOST_DEVICE static int64_t at(double place, double cells_a_unit) {
    constexpr double farthest = 0x1p40;
    return static_cast<int64_t>(lesser(greater(floor(place * cells_a_unit), -farthest), farthest));
  }

  /// Those that can hold the centre of a suppressor whose side is at most `longest`. `t` is from
  /// `least_shared`.
  ROIKIT_HOST_DEVICE static Cells near(const Span& own, double longest, double t,
                                       double cells_a_unit) {
    // The two must touch, so half the sum of their sides will do, and a little for rounding.
    double reach = 0.501 * (own.side + longest);
    // With sides s and s', the centres are less than (s + s') / 2 - t max(s, s') apart, where
    // t s < s' < s / t. That is largest at s' = s or at s' = s / t.
    if (t > 0) reach = lesser(reach, own.side * greater(1 - t, (1 - t) / (2 * t)));
    return {at(own.centre - reach, cells_a_unit), at(own.centre + reach, cells_a_unit)};
  }
};

/// A key for one cell of one of several grids. Its high bits are the best mixed.
ROIKIT_HOST_DEVICE inline std::uint64_t cell_key(int64_t group, int grid, int64_t column,
                                                 int64_t row) {
  constexpr std::uint64_t mixer = 0xbf58476d1ce4e5b9;  // any odd number whose bits look random
  return (((static_cast<std::uint64_t>(group) * mixer + grid) * mixer + row) * mixer + column) *
         mixer;
}

}  // namespace roikit
