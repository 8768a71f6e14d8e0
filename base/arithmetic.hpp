// Integer helpers for host and device code.
#pragma once

#include <cstdint>

#include "base/types.hpp"

#ifdef __CUDACC__
#define ROIKIT_HOST_DEVICE __host__ __device__
#else
#define ROIKIT_HOST_DEVICE
#endif

namespace roikit {

using std::int32_t;
using std::int64_t;
using std::uint16_t;
using std::uint32_t;

constexpr int64_t cache_line = 64;

ROIKIT_HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
ROIKIT_HOST_DEVICE constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace roikit
