// The pooling kernel: it runs plans of taps over a fixed number of lanes.
#pragma once

#include <cmath>
#include <cstddef>

#include "jit/code.hpp"
#include "jit/taps.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

struct PoolConfig {
  static constexpr int scattered = 1;
  static constexpr int accumulators = 8;  ///< Vectors of lanes that are pooled together.

  Isa isa;
  Reduce reduce;
  /// For a sum: all taps of a bin have one weight, which is then applied once, as windows.hpp does.
  bool is_mean = false;
  /// A source in f32 must hold values of the type `to`, so that a NaN is cheap to round.
  DataType from = DataType::f32, to;
  /// Source lanes that lie together: 8, 16, 0 for all, or `scattered` if each has its own offset.
  int block = 0;
  int pixel_stride = 0;  ///< In bytes.
  int lanes;             ///< At most one vector if scattered.
  /// Bytes of `PoolArgs::drain` to move for each lane of each bin.
  int drain_per_lane = 0;
  /// Whether to fetch the pixels of the next row of bins early. Only if all lanes lie together.
  bool prefetches = false;
  /// Whether source lanes may be read up to the next multiple of 8, or up to 4 if they are so few.
  bool padded = false;
  /// Destination lanes that lie together: 0 for all, or 8 or 16, which must divide `lanes`. Then
  /// the bytes from one such block to the next.
  int dst_block = 0, dst_block_stride = 0;
  float lowest = -INFINITY;  ///< What `max` and `weighted_max` start from.
};

/// A grid of `PoolArgs::rows` by `PoolArgs::columns` bins.
struct PoolItem {
  const Tap *y, *x;
  void* dst;  ///< Bins follow one another at `PoolArgs::bin_stride`.
};

/// Finished output on its way to memory. The kernel moves it with streaming stores, a little after
/// each bin, so that the memory bus works while it computes. `from` is the next cache line to go.
struct Drain {
  const std::byte *from = nullptr, *end = nullptr;
  std::ptrdiff_t distance = 0;  ///< To the destination: a multiple of a cache line.
};

/// The kernel uses up `items` and `item_count`, and advances `drain`. Counts are at least 1. It
/// reads up to `tap_slack` taps past the end of a y stream, and ignores them.
struct alignas(64) PoolArgs {
  static constexpr int tap_slack = 4;

  std::byte band_sums[8 * 128];  // the kernel's own, like the next line
  std::int64_t run_end, rows_left, columns_left, groups_left, y_count, first_x,
      rows_ahead[tap_slack];

  const PoolItem* items;
  std::int64_t item_count, rows, columns;
  const void* src;
  std::int64_t bias;  ///< Bytes added to `src`. The sum need not point into memory.
  union {
    std::int64_t block_stride;         ///< In bytes.
    const std::int64_t* lane_offsets;  ///< In bytes, if scattered.
  };
  std::int64_t bin_stride;
  /// Nonzero for streaming stores. Every bin must then fill whole, aligned cache lines.
  std::int64_t stream;
  Drain drain;
};

/// For one `reduce` and `is_mean`, every configuration combines a bin's pixels in the same order,
/// so all give the same bits.
Function<PoolArgs> make_pool(const PoolConfig& config);

}  // namespace roikit::jit
