// A score and an index as one integer, so that ties fall alike on every device.
#pragma once

#include "base/elements.hpp"

namespace roikit {

/// The higher key ranks first: NaN, then the higher score, and then the lower index.
using Key = std::uint64_t;

/// A key's high half, which is above 0 and rises with a score that is not NaN.
ROIKIT_HOST_DEVICE inline uint32_t order_of(float score) {
  const uint32_t bits = bits_as<uint32_t>(score + 0.F);  // -0 becomes +0
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}
ROIKIT_HOST_DEVICE inline Key key_of(float score, uint32_t index) {
  return Key{std::isnan(score) ? UINT32_MAX : order_of(score)} << 32 | ~index;
}
ROIKIT_HOST_DEVICE inline uint32_t index_of(Key key) { return ~static_cast<uint32_t>(key); }
ROIKIT_HOST_DEVICE inline float score_of(Key key) {
  const auto order = static_cast<uint32_t>(key >> 32);
  return bits_as<float>(order >> 31 != 0 ? order & INT32_MAX : ~order);
}

}  // namespace roikit
