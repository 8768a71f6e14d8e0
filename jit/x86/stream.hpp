// Copies finished output to memory with streaming stores, which need not read it first.
#pragma once

#include <emmintrin.h>

#include <cstring>

#include "base/arithmetic.hpp"
#include "jit/pool.hpp"

namespace roikit {

/// Outputs from this size on would not stay in the cache anyway.
constexpr std::size_t streaming_threshold = std::size_t{6} << 20;

inline int64_t offset_in_line(const void* address) {
  return static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(address) % cache_line);
}

/// Copies the partial lines at both ends now, and returns the whole ones as work to do. Both
/// addresses must have the same offset in a cache line.
inline jit::Drain start_drain(const std::byte* from, std::byte* to, int64_t bytes) {
  const int64_t head = std::min(bytes, (cache_line - offset_in_line(to)) % cache_line);
  const int64_t tail = (bytes - head) % cache_line;
  if (head > 0) std::memcpy(to, from, head);
  if (tail > 0) std::memcpy(to + bytes - tail, from + bytes - tail, tail);
  return {from + head, from + bytes - tail,
          reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from)};
}

/// SSE2 is wide enough to fill the memory bus.
inline void finish_drain(jit::Drain& drain) {
  const auto* from = reinterpret_cast<const __m128i*>(drain.from);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the distance spans two objects
  auto* to = reinterpret_cast<__m128i*>(reinterpret_cast<std::intptr_t>(from) + drain.distance);
  for (; from != reinterpret_cast<const __m128i*>(drain.end); from += 4, to += 4) {
    for (int i = 0; i < 4; ++i) _mm_stream_si128(to + i, _mm_load_si128(from + i));
  }
  drain = {};
}

/// Orders this thread's streaming stores before whatever tells another thread that it is done.
inline void fence_streams() { _mm_sfence(); }

}  // namespace roikit
