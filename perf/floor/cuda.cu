// The work of the memory floor.
#include "perf/floor/devices.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::perf {
namespace {

constexpr int threads = 256, turns = 4;

// Each block reads and writes an equal share, so that both flows last the whole time.
__global__ void move_bytes(const uint4* from, int64_t reads, int read_share, uint4* to,
                           int64_t writes, int write_share) {
  uint4 sum{};
  const auto for_share = [](int share, int64_t all, auto body) {
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int i = turn * threads + threadIdx.x;
      if (const int64_t at = int64_t{blockIdx.x} * share + i; i < share && at < all) body(at);
    }
  };
  for_share(read_share, reads, [&](int64_t at) {
    const uint4 v = from[at];
    sum = {sum.x ^ v.x, sum.y ^ v.y, sum.z ^ v.z, sum.w ^ v.w};
  });
  for_share(write_share, writes, [&](int64_t at) { __stcs(to + at, sum); });
  if (sum.x == 0x12345678 && sum.y == sum.z + sum.w) *to = sum;  // keeps every read alive
}

}  // namespace

void read_and_write_on_cuda(Backend& backend, const TensorView& from, const TensorView& to) {
  const auto reads = static_cast<int64_t>(from.desc().bytes() / 16),
             writes = static_cast<int64_t>(to.desc().bytes() / 16);
  const int64_t blocks = ceil_div(std::max(reads, writes), threads * turns);
  const auto share = [&](int64_t all) {
    return static_cast<int>(round_up(ceil_div(all, blocks), 8));
  };
  cuda::launch(move_bytes, static_cast<cuda::Stream&>(backend), {blocks, threads},
               from.data<const uint4>(), reads, share(reads), to.data<uint4>(), writes,
               share(writes));
}

}  // namespace roikit::perf
