// The highest of a block's keys.
#pragma once

#include "nodes/keys.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {

/// All threads of a block of whole warps must call it together, and all get the answer.
__device__ inline Key highest_in_block(Key own) {
  __shared__ Key of_warps[warp_size];
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    const Key other = __shfl_xor_sync(whole_warp, static_cast<unsigned long long>(own), distance);
    own = other > own ? other : own;
  }
  __syncthreads();  // an earlier call's answers have been read
  if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = own;
  __syncthreads();
  for (unsigned warp = 0; warp < blockDim.x / warp_size; ++warp)
    own = of_warps[warp] > own ? of_warps[warp] : own;
  return own;
}

}  // namespace roikit::cuda
