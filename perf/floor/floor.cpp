#include "perf/floor/floor.hpp"

#include <immintrin.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "perf/floor/devices.hpp"
#include "runtime/context.hpp"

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
#define DEFINE_MOVE(function, isa, Vector, stream_store)                                  \
  [[gnu::target(isa)]] void function(const Share& share) {                                \
    using V = Vector;                                                                     \
    V even{}, odd{};                                                                      \
    const auto* from = reinterpret_cast<const V*>(share.from);                            \
    for (const V* end = reinterpret_cast<const V*>(share.from + share.read); from != end; \
         from += 2) {                                                                     \
      even |= from[0];                                                                    \
      odd |= from[1];                                                                     \
    }                                                                                     \
    even |= odd;                                                                          \
    asm volatile("" : "+v"(even));                                                        \
    auto* to = reinterpret_cast<V*>(share.to);                                            \
    const V* const end = reinterpret_cast<V*>(share.to + share.written);                  \
    if (share.stream) {                                                                   \
      for (; to != end; ++to) stream_store(to, even);                                     \
      _mm_sfence();                                                                       \
    } else {                                                                              \
      for (; to != end; ++to) *to = even;                                                 \
    }                                                                                     \
  }

DEFINE_MOVE(move_avx512, "avx512f", __m512i, _mm512_stream_si512)
DEFINE_MOVE(move_avx2, "avx2", __m256i, _mm256_stream_si256)
DEFINE_MOVE(move_sse2, "sse2", __m128i, _mm_stream_si128)

TimedCalls device_traffic(Context& context, int64_t read, int64_t written) {
  Backend& backend = *state_of(context).backend;
  decltype(&read_and_write_on_cuda) read_and_write = nullptr;
  if constexpr (with_cuda) {
    if (context.device() == Device::cuda) read_and_write = read_and_write_on_cuda;
  }
  if constexpr (with_opencl) {
    if (context.device() == Device::opencl) read_and_write = read_and_write_on_opencl;
  }
  const auto buffer = [&](int64_t bytes) {
    return backend.allocate({{round_up(bytes + 1, 16) / 4}});
  };
  return [&backend, read_and_write, from = buffer(read), to = buffer(written)](int calls) {
    return backend.seconds_of([&] {
      for (int call = 0; call < calls; ++call) read_and_write(backend, from, to);
    });
  };
}

}  // namespace

std::vector<TimedCalls> plain_traffic(Context& context, int64_t read, int64_t written) {
  if (context.device() != Device::cpu) return {device_traffic(context, read, written)};
  const auto move_share = __builtin_cpu_supports("avx512f") ? move_avx512
                          : __builtin_cpu_supports("avx2")  ? move_avx2
                                                            : move_sse2;
  // Waking a thread takes longer than moving a little.
  const int threads =
      static_cast<int>(std::clamp<int64_t>((read + written) >> 18, 1, context.threads()));
  const int64_t reads = round_up(read / threads, unit), writes = round_up(written / threads, unit);
  const Tensor from({{reads * threads / 4}}), to({{writes * threads / 4}});
  std::memset(from.data(), 1, from.desc().bytes());
  const auto traffic = [=, &context](bool stream, int calls) {
    auto body = [&](int i) {
      move_share({.from = from.data<char>() + i * reads,
                  .read = reads,
                  .to = to.data<char>() + i * writes,
                  .written = writes,
                  .stream = stream});
    };
    const Task task{[](void* data, int i) { (*static_cast<decltype(body)*>(data))(i); }, &body};
    return host_seconds_of([&] {
      for (int call = 0; call < calls; ++call) context.parallel_for(threads, task);
    });
  };
  return {std::bind_front(traffic, false), std::bind_front(traffic, true)};
}

std::function<void()> evictor(Context& context) {
  const int64_t cache = std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 64 << 20, 256 << 20);
  return [traffic = plain_traffic(context, 2 * cache, 0).front()] { traffic(1); };
}

}  // namespace roikit::perf
