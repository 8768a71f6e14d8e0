// The window kernel: the means or maxima of rectangles, read straight from planes. Its lanes are a
// few neighbouring bins of a few channels, which have the same rows and each its own columns.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "jit/code.hpp"
#include "jit/taps.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

/// The windows of all lanes. An empty one has length 0, and gives 0.
struct alignas(64) WindowSet {
  static constexpr int most_lanes = 8;
  /// A step reads so many pixels of a row in every lane, whether its window has them or not.
  static constexpr int step = 4;

  std::array<std::uint32_t, most_lanes> starts;  ///< In elements from `WindowArgs::src`.
  std::array<std::uint16_t, most_lanes> lengths;
  std::uint16_t rows, steps;  ///< At least 1.
  float y_weight;             ///< One over the rows.
  std::int64_t dst;           ///< In bytes from `WindowArgs::dst`.
};

struct WindowConfig {
  Isa isa;
  Reduce reduce;  ///< `sum` for the mean, or `max`.
  DataType from, to;
  int channels, columns;  ///< Lane `channel * columns + column` is that bin of that channel.
  int channel_stride;     ///< Of the output, in elements.
  float lowest = -INFINITY;
};

/// The kernel uses up `ahead`.
struct alignas(64) WindowArgs {
  std::array<std::byte, 32> results;  // the kernel's own, like the next line
  std::int64_t rows_left, rows_of_band, steps_left, band;

  const WindowSet *sets, *end;  ///< At least one.
  const void* src;
  void* dst;
  std::int64_t row_bytes;
  /// With each set, it prefetches the next `ahead_step` bytes from `src + ahead` on.
  std::int64_t ahead, ahead_step;
};

/// It combines a bin's pixels in the order of the pooling kernel, and so gives the same bits.
Function<WindowArgs> make_windows(const WindowConfig& config);

}  // namespace roikit::jit
