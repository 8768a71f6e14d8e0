// The kernels of deformable attention. Each point has four corners, and each corner is a pixel with
// a weight.
#pragma once

#include <array>
#include <cstdint>

#include "jit/code.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

/// The corners of some points, row after row. A row is one head of one query.
struct Corners {
  static constexpr int most_points = 1024;
  /// A cache line more, or all eight arrays would fall into the same sets of the cache.
  static constexpr int capacity = most_points + 16;
  template <class T>
  using ForEachPoint = std::array<T, capacity>;

  std::array<ForEachPoint<std::int32_t>, 4> pixels;  ///< Negative if it is off the map.
  std::array<ForEachPoint<float>, 4> weights;
};

struct CornerConfig {
  /// Four AVX2 vectors, so that two sets of sums fit in the registers.
  static constexpr int most_lanes = 32;

  Isa isa;
  DataType pixel_type, row_type;
  int lanes;
};

/// Items that are `stride` bytes apart.
struct Strided {
  std::byte* start;
  std::int64_t stride;

  std::byte* at(std::int64_t index) const { return start + index * stride; }
  Strided from(std::int64_t index, std::int64_t bytes = 0) const {
    return {at(index) + bytes, stride};
  }
};

struct CornerArgs {
  const Corners* corners;
  std::int64_t row_count, points_a_row;  ///< Both are at least 1.
  Strided pixels, rows;
  const void* zero_pixel;  ///< Is read for a corner that is off the map.
  /// With each row, the kernel prefetches the start of one item of each. They need not exist.
  std::array<Strided, 3> ahead;

  // For the gradient alone.
  Strided sums;       ///< For each pixel, in f32.
  float* spare_sums;  ///< Takes what lands off the map.
  float* dots;        ///< Four for each point.
};

/// Each row becomes the weighted sum of its corners' pixels.
Function<CornerArgs> make_corner_sum(const CornerConfig& config);

/// The rows are gradients. For each corner in turn, it adds the weighted row to the pixel's sums,
/// and the product of the row and the pixel to the corner's dot.
Function<CornerArgs> make_corner_gradient(const CornerConfig& config);

}  // namespace roikit::jit
