// The kernels of the pooling gradients. They add the lanes of bins to those of pixels, all in f32.
#pragma once

#include "jit/ahead.hpp"
#include "jit/code.hpp"
#include "jit/taps.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

/// A bin and a pixel each have `lanes` values, which lie together: 8, 16 or 32.
struct ScatterConfig {
  Isa isa;
  int lanes;
};

/// The pixels [first, first + length) of a map. What lands on any other is left out.
struct Band {
  float* sums;
  std::int64_t first, length;
};

/// One row of bins. Both counts are at least 1.
struct TapScatterArgs {
  Band band;
  const float* bins;
  std::int64_t bin_count;
  const Tap* y;  ///< The taps that all these bins have, with no count before them.
  std::int64_t y_count;
  const Tap* x;  ///< A stream.
  Ahead bins_ahead;
};

/// The transpose of the pooling kernel's sum. Every configuration gives the same bits.
Function<TapScatterArgs> make_tap_scatter(const ScatterConfig& config);

struct PlaceScatterArgs {
  Band band;
  const float* bins;
  std::int64_t bin_count;      ///< At least 1.
  const std::int32_t* places;  ///< The pixel of each lane of each bin.
  Ahead bins_ahead, places_ahead;
};

Function<PlaceScatterArgs> make_place_scatter(const ScatterConfig& config);

}  // namespace roikit::jit
