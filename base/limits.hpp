// The library's limits, and checks of single values. A check names the value as the caller does.
#pragma once

#include <string_view>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

constexpr int64_t max_channels = int64_t{1} << 24;
constexpr int64_t max_map_side = int64_t{1} << 20;
constexpr int64_t max_map_pixels = INT32_MAX;  ///< A tap holds its pixel in 32 bits.
constexpr int64_t max_batch = INT32_MAX, max_boxes = INT32_MAX;
constexpr int max_bins = 4096;     ///< On each axis of an output.
constexpr int max_samples = 1024;  ///< On each axis of a bin, when the user fixes the number.

/// Classes of a YOLO decoder, whose generated code grows with them.
constexpr int max_yolo_fields = 4096;

inline void check_range(std::string_view what, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    fail("{} is {}; must be in [{}, {}]", what, value, least, most);
}

inline bool is_feature_map(const Shape& s) {
  return s.rank() == 4 && s[0] <= max_batch && s[1] >= 1 && s[1] <= max_channels && s[2] >= 1 &&
         s[2] <= max_map_side && s[3] >= 1 && s[3] <= max_map_side && s[2] * s[3] <= max_map_pixels;
}

inline void check_feature_map(std::string_view what, const Shape& shape) {
  if (shape.rank() != 4) fail("{} has shape {}; must be [N, C, H, W]", what, to_string(shape));
  if (shape[1] < 1 || shape[2] < 1 || shape[3] < 1) {
    fail("{} has shape {}; C, H and W must be at least 1", what, to_string(shape));
  }
  if (!is_feature_map(shape)) {
    fail("{} has shape {}; the limits are 2^24 for C, 2^20 for H and W, and 2^31 - 1 for N and H*W",
         what, to_string(shape));
  }
}

}  // namespace roikit
