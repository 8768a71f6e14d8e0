// R-FCN's vote on the GPU.
#include "nodes/pooling/vote.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 64;

__global__ void cast_votes(const Vote vote, int64_t elements) {
  for_threads(elements,
              [&](int64_t i) { vote.cast(i / vote.stored_depth, i % vote.stored_depth); });
}

}  // namespace
}  // namespace cuda

void vote_on_cuda(const Call& call, const Vote& vote, int64_t boxes) {
  const int64_t elements = boxes * vote.stored_depth;
  cuda::launch(cuda::cast_votes, cuda::Stream::of(call),
               {ceil_div(elements, cuda::threads), cuda::threads}, vote, elements);
}

}  // namespace roikit
