// The plan that the pooling kernels read: which pixels make up a bin, and with which weights.
#pragma once

#include <cstdint>

namespace roikit::jit {

/// A bin reads pixel `y.index + x.index`, weighted `y.weight * x.weight`, for every pair of a tap
/// of its row and a tap of its column. An axis is a stream: for each bin, one Tap whose index is
/// the number of taps, and then those taps.
struct alignas(8) Tap {
  std::int32_t index;
  float weight;
};

/// Every kernel goes through a bin in bands of so many rows, and through a band column by column.
constexpr int band_rows = 4;
/// The most taps of an axis that are summed in f32. Longer ones go in runs, which are summed in
/// f64. A sum of n terms of one sign is off by at most n / 2^25 of itself, so a run stays under
/// 10^-5.
constexpr int longest_run = 256;

/// How a bin combines its pixels. A bin with no taps on either axis is 0.
enum class Reduce {
  sum,           ///< The sum of the weighted pixels.
  weighted_max,  ///< The largest weighted pixel.
  max,           ///< The largest pixel. Weights are ignored.
  sample_max,    ///< Taps come in pairs. The largest sum over 2x2 pixels, and at least 0.
};

}  // namespace roikit::jit
