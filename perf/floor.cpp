#include "perf/floor.hpp"

#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "perf/measure.hpp"
#include "roikit/tensor.hpp"

namespace roikit::perf {
namespace {

using std::int64_t;

constexpr int64_t unit = 128;  // two of the widest vectors

struct Share {
  const char* from;
  int64_t read;
  char* to;
  int64_t written;
  bool stream;
};

// A macro, because a template cannot take its target from an argument. The empty assembly keeps
// the reads even when nothing is written.
#define DEFINE_MOVE(function, isa, Vector, stream_store)                         \
  [[gnu::target(isa)]] void function(const Share& share) {                       \
    using V = Vector;                                                            \
    V even{}, odd{};                                                             \
    const auto* from = reinterpret_cast<const V*>(share.from);                   \
    for (const V* end = from + share.read / sizeof(V); from != end; from += 2) { \
      even |= from[0];                                                           \
      odd |= from[1];                                                            \
    }                                                                            \
    even |= odd;                                                                 \
    asm volatile("" : "+v"(even));                                               \
    auto* to = reinterpret_cast<V*>(share.to);                                   \
    const V* const end = to + share.written / sizeof(V);                         \
    if (share.stream) {                                                          \
      for (; to != end; ++to) stream_store(to, even);                            \
      _mm_sfence();                                                              \
    } else {                                                                     \
      for (; to != end; ++to) *to = even;                                        \
    }                                                                            \
  }

DEFINE_MOVE(move_avx512, "avx512f", __m512i, _mm512_stream_si512)
DEFINE_MOVE(move_avx2, "avx2", __m256i, _mm256_stream_si256)
DEFINE_MOVE(move_sse2, "sse2", __m128i, _mm_stream_si128)

}  // namespace

double memory_floor_ms(Context& context, int64_t read, int64_t written) {
  const auto move_share = __builtin_cpu_supports("avx512f") ? move_avx512
                          : __builtin_cpu_supports("avx2")  ? move_avx2
                                                            : move_sse2;
  // Waking a thread takes longer than moving a little.
  const int threads =
      static_cast<int>(std::clamp<int64_t>((read + written) >> 18, 1, context.threads()));
  const auto share_of = [&](int64_t bytes) { return (bytes / threads + unit - 1) / unit * unit; };
  const int64_t reads = share_of(read), writes = share_of(written);
  const Tensor from({{reads * threads / 4}}), to({{writes * threads / 4}});
  std::memset(from.data(), 1, from.desc().bytes());

  const auto best_ms = [&](bool stream) {
    auto body = [&](int i) {
      move_share(
          {from.data<char>() + i * reads, reads, to.data<char>() + i * writes, writes, stream});
    };
    const Task task{[](void* data, int i) { (*static_cast<decltype(body)*>(data))(i); }, &body};
    const auto work = [&](int calls) {
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) context.parallel_for(threads, task);
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    return measure(work, 0.1).best_ms;
  };
  return std::min(best_ms(false), best_ms(true));
}

}  // namespace roikit::perf
