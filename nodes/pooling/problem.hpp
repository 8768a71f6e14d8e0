// What a call to any pooling operator consists of, in a form that host and device code share.
//
// An operator adds a *geometry*: a trivially copyable struct with these members. It is a template
// over its arithmetic, since the reference also works in f64.
//   PoolShape shape;
//   float scale;                                  // for the limit on coordinates
//   int64_t max_taps(int axis, int pixels) const; // for one box, over all its bins
//   void taps(const Box&, const Bin&, int axis, Emit&& emit) const;
// `taps` calls `emit(pixel, weight)`, or `emit(pixel, weight, cell)`, for each pixel that a bin
// reads on one axis. Geometry is compiled without fused multiply-add, which could move a bin's
// edge.
#pragma once

#include <cmath>

#include "base/counts.hpp"
#include "base/elements.hpp"
#include "base/fault.hpp"
#include "jit/taps.hpp"
#include "layouts/strides.hpp"
#include "nodes/pooling/axis.hpp"
#include "roikit/operators.hpp"

namespace roikit {

constexpr int axis_y = 0, axis_x = 1;

/// Which of the input's channels an output channel `d` reads.
enum class Grouping {
  none,      ///< Channel d.
  per_bin,   ///< Bin g reads channel `d * groups + g` alone.
  per_cell,  ///< Every bin sums over channels `g * depth + d`.
};

struct PoolShape {
  int bins[2];
  jit::Reduce reduce = jit::Reduce::sum;
  Grouping grouping = Grouping::none;
  int groups[2] = {1, 1};
  /// Each bin has taps of its own, rather than those of its row and its column.
  bool bins_apart = false;
  /// What a maximum starts from, and so gives for pixels that are all NaN or minus infinity.
  float lowest = -INFINITY;
  /// A bin is the mean or the maximum of a rectangle of pixels, which the geometry's `window`
  /// gives.
  bool is_window = false;

  ROIKIT_HOST_DEVICE int bin_count() const { return bins[axis_y] * bins[axis_x]; }
  ROIKIT_HOST_DEVICE int group_count() const { return groups[axis_y] * groups[axis_x]; }
};

/// An average in which each bin has its own group of channels.
inline PoolShape position_sensitive(int out_h, int out_w) {
  return {.bins = {out_h, out_w}, .grouping = Grouping::per_bin, .groups = {out_h, out_w}};
}

/// One box on one map. Arrays go by axis.
template <class Real>
struct BoxOf {
  Real low[2], high[2];
  int pixels[2];
  int64_t row;
  Reals offsets;  ///< Of deformable pooling.
  int classes;
  Real angle;  ///< Of a rotated box, whose four numbers are these two in place of corners.

  ROIKIT_HOST_DEVICE Real centre(int axis) const { return low[axis]; }
  ROIKIT_HOST_DEVICE Real size(int axis) const { return high[axis]; }
};
using Box = BoxOf<float>;

struct Bin {
  int at[2];
  int of_class = 0;
};

struct PoolProblem {
  const void* x;
  void* y;
  DataType type, out_type;  ///< On a GPU they differ only before a vote.
  Layout layout, out_layout;
  int64_t batch, channels;
  int pixels[2];
  int64_t depth;  ///< Output channels.

  Reals rois;
  int64_t boxes;
  int columns;  ///< Of `rois`.
  bool rotated;
  const void* indices;  ///< Null if the index leads each box, or if there is none.
  DataType index_type;
  bool index_first;
  BadIndex bad_index;
  RowCounts counts;

  Reals offsets;
  int classes = 1;  ///< Equal runs of output channels that each have taps of their own.

  /// In a pyramid, each box's level. Level 0 also writes the zeros of those whose level is -1.
  const signed char* levels = nullptr;
  int level = 0;

  ROIKIT_HOST_DEVICE bool takes(int64_t row) const {
    return levels == nullptr || (levels[row] < 0 ? 0 : levels[row]) == level;
  }
  ROIKIT_HOST_DEVICE int64_t map_pixels() const { return int64_t{pixels[axis_y]} * pixels[axis_x]; }

  /// Truncated toward zero. NaN and enormous values come out as some index that is out of range.
  ROIKIT_HOST_DEVICE int64_t batch_index(int64_t row) const {
    if (!index_first) return indices == nullptr ? 0 : load_integer(indices, index_type, row);
    const float value = rois[columns * row];
    return fabsf(value) < 0x1p40F ? static_cast<int64_t>(value) : INT64_MIN;
  }

  ROIKIT_HOST_DEVICE Fault index_fault(int64_t row) const {
    if (!index_first) return {Fault::index, row, batch_index(row), batch};
    return {Fault::index_in_rois, row, bits_as<uint32_t>(rois[columns * row]), batch};
  }

  template <class Real = float>
  ROIKIT_HOST_DEVICE BoxOf<Real> box(int64_t row) const {
    const int64_t at = columns * row + (index_first ? 1 : 0);
    BoxOf<Real> box{.pixels = {pixels[0], pixels[1]},
                    .row = row,
                    .offsets = offsets,
                    .classes = classes,
                    .angle = rotated ? rois.as<Real>(at + 4) : 0};
    const auto read = [&](auto value) {
      box.low[axis_x] = value(0);
      box.low[axis_y] = value(1);
      box.high[axis_x] = value(2);
      box.high[axis_y] = value(3);
    };
    // One test of the type for all four, so that a GPU has their loads in flight together.
    if (rois.type == DataType::f32) {
      read([&](int k) { return static_cast<const float*>(rois.data)[at + k]; });
    } else {
      read([&](int k) { return rois.as<Real>(at + k); });
    }
    return box;
  }

  /// The image that a box pools from, or -1 if its output is zeros.
  template <class Real>
  ROIKIT_HOST_DEVICE int64_t image_of(const BoxOf<Real>& box, Real scale) const {
    const int64_t index = batch_index(box.row);
    const int sane = int{within_limit(box.low[0], scale)} + int{within_limit(box.low[1], scale)} +
                     int{within_limit(box.high[0], scale)} + int{within_limit(box.high[1], scale)};
    return sane == 4 && (levels == nullptr || levels[box.row] == level) && index >= 0 &&
                   index < batch
               ? index
               : -1;
  }
};

ROIKIT_HOST_DEVICE inline int64_t input_channel(const PoolShape& shape, int64_t depth, int64_t d,
                                                int64_t group) {
  return shape.grouping == Grouping::per_cell ? group * depth + d : d * shape.group_count() + group;
}

/// A bound on the taps of `bins` bins that follow one another along an axis, each with distinct
/// pixels. Neighbours share two pixels, and a little more where large coordinates round.
ROIKIT_HOST_DEVICE constexpr int64_t taps_of_adjacent_bins(int bins, int pixels) {
  const int64_t shared = pixels + 4 * int64_t{bins} + 64, whole = int64_t{bins} * pixels;
  return shared < whole ? shared : whole;
}

}  // namespace roikit
