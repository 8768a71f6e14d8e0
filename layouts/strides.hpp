// Where an element of a feature map lies in each layout.
#pragma once

#include <array>

#include "base/arithmetic.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

inline constexpr std::array all_layouts{Layout::ncsp, Layout::nspc, Layout::nChw8c,
                                        Layout::nChw16c};

ROIKIT_HOST_DEVICE constexpr int64_t padded_channels(Layout layout, int64_t channels) {
  return block_of(layout) == 0 ? channels : round_up(channels, block_of(layout));
}

/// In elements. Height and width count as one axis of pixels. Without blocks, a block is a channel.
struct Strides {
  int64_t image, block, pixel;
  int block_bits;

  ROIKIT_HOST_DEVICE static constexpr Strides of(Layout layout, int64_t channels, int64_t pixels) {
    const int64_t image = padded_channels(layout, channels) * pixels, lanes = block_of(layout);
    if (layout == Layout::ncsp) return {image, pixels, 1, 0};
    if (layout == Layout::nspc) return {image, 1, channels, 0};
    return {image, lanes * pixels, lanes, lanes == 8 ? 3 : 4};
  }
  static Strides of(const TensorDesc& map) {
    return of(map.layout, map.shape[1], map.shape[2] * map.shape[3]);
  }

  ROIKIT_HOST_DEVICE constexpr int64_t channel(int64_t c) const {
    return (c >> block_bits) * block + (c & ((1 << block_bits) - 1));
  }
  ROIKIT_HOST_DEVICE constexpr int64_t at(int64_t n, int64_t c, int64_t p) const {
    return n * image + channel(c) + p * pixel;
  }
};

}  // namespace roikit
