// What the kernels that hold whole planes in shared memory have in common.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "nodes/pooling/cuda/job.cuh"

namespace roikit::cuda {

/// Whether the boxes read enough of a map for loading it whole to pay.
inline bool reads_much_of_the_map(const PoolProblem& p) {
  constexpr int pixels_a_box_is_worth = 128;
  return p.batch > 0 && p.batch <= UINT16_MAX &&
         p.boxes * pixels_a_box_is_worth >= p.batch * p.map_pixels();
}

/// The boxes of the block's image, which is `blockIdx.y`, a round at a time. Image 0 also takes
/// those that have none.
template <int capacity>
struct RoundOfBoxes {
  int count;
  int rows[capacity];  ///< ~row for a box of no image
  float4 corners[capacity];

  __device__ Box box(const PoolProblem& p, int i) const {
    const float4 corner = corners[i];
    return {.low = {corner.x, corner.y},
            .high = {corner.z, corner.w},
            .pixels = {p.pixels[axis_y], p.pixels[axis_x]},
            .row = rows[i],
            .offsets = p.offsets,
            .classes = p.classes};
  }

  /// The whole block calls it, on a round in shared memory, and must then wait for itself. It looks
  /// at `capacity` rows from `first` on.
  template <class Geometry>
  __device__ void collect(const PoolJob<Geometry>& job, int64_t live, int64_t first) {
    const PoolProblem& p = job.problem;
    if (first > 0) __syncthreads();
    if (thread_rank() == 0) count = 0;
    __syncthreads();
    for (int64_t row = first + thread_rank(); row < min(first + capacity, p.boxes);
         row += block_threads()) {
      const Box own = p.box(row);
      const int64_t image = job.image_of(own, live);
      if (max(image, int64_t{0}) != blockIdx.y) continue;
      const int at = atomicAdd(&count, 1);
      rows[at] = static_cast<int>(image < 0 ? ~row : row);
      corners[at] = {own.low[0], own.low[1], own.high[0], own.high[1]};
    }
  }
};

/// Starts a copy of one element to shared memory. There is no asynchronous one for 16 bits.
template <class T>
__device__ void copy_element(T* to, const T* from) {
  if constexpr (sizeof(T) == 4) {
    __pipeline_memcpy_async(to, from, sizeof(T));
  } else {
    *to = read_only(from);
  }
}

/// The bytes that a buffer needs beyond those of the run that is copied to it.
constexpr int spare_pack = 16;

/// Where a copy of `source` must start in a buffer, for its packs to be aligned in both.
template <class T>
__device__ int misalignment_of(const T* source) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(source) % 16 / sizeof(T));
}

/// `threads` of the block start to copy a run of elements to `buffer + misalignment_of(source)`.
template <class T>
__device__ void copy_run(T* buffer, const T* source, int count, int thread, int threads) {
  constexpr int N = full_pack<T>;
  const int shift = misalignment_of(source), head = min((N - shift) % N, count),
            tail = count - (count - head) % N;
  T* const target = buffer + shift;
  for (int i = head + thread * N; i < tail; i += threads * N)
    __pipeline_memcpy_async(target + i, source + i, 16);
  for (int i = thread; i < head; i += threads) copy_element(target + i, source + i);
  for (int i = tail + thread; i < count; i += threads) copy_element(target + i, source + i);
}

}  // namespace roikit::cuda
