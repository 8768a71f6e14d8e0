// The kernel that finds the largest pixel of each window, and where it is, for each lane.
#pragma once

#include <cstdint>

#include "jit/ahead.hpp"
#include "jit/code.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

struct ArgmaxConfig {
  Isa isa;
  int lanes;     ///< Of a pixel and of a bin: 8, 16 or 32 f32 values that lie together.
  float lowest;  ///< A pixel must exceed it to be found.
};

/// One row of bins, which all span the rows [top, bottom). Of equal pixels the first in row order
/// is taken. A bin with no pixels gets 0, and one in which none is found the place -1.
struct ArgmaxArgs {
  std::intptr_t origin;  ///< The address that pixel (0, 0) would have.
  std::int64_t pitch;    ///< Bytes from a row to the next.
  std::int64_t width;    ///< The place of pixel (y, x) is `y * width + x`.
  std::int64_t top, bottom;
  const void* columns;     ///< For each bin two i32: its first column, and the one after its last.
  std::int64_t bin_count;  ///< At least 1.
  float* values;
  std::int32_t* places;
  Ahead values_ahead, places_ahead;
};

Function<ArgmaxArgs> make_argmax(const ArgmaxConfig& config);

}  // namespace roikit::jit
