// The GPU's walk of oriented candidates. None depends on another's fate, so each has a thread that
// looks through the better ones.
#pragma once

#include "nodes/selection/cuda/sort.hpp"
#include "nodes/selection/select_detections/oriented.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {

constexpr int oriented_threads = 128;

struct OrientedLists {
  KeyLists keys;
  const int* refused;
  Gaussian* boxes;  ///< These two have `keys.wanted` places for each list.
  bool* stays;

  __device__ int count(int64_t list) const {
    return refused[list] != 0 ? 0
                              : static_cast<int>(lesser(int64_t{keys.counts[list]}, keys.wanted));
  }
  /// Calls `body(list, rank)` for this thread's share of all candidates.
  template <class Body>
  __device__ void for_candidates(Body body) const {
    for_threads(keys.lists * keys.wanted, [&](int64_t i) {
      if (i % keys.wanted < count(i / keys.wanted)) body(i / keys.wanted, i % keys.wanted);
    });
  }
};

static __global__ void decode_gaussians(const __grid_constant__ OrientedTask task,
                                        const OrientedLists all) {
  all.for_candidates([&](int64_t list, int64_t rank) {
    all.boxes[list * all.keys.wanted + rank] =
        task.gaussian(list, index_of(all.keys.sorted(list)[rank]));
  });
}

static __global__ void judge_gaussians(const OrientedLists all, float threshold, float farthest) {
  all.for_candidates([&](int64_t list, int64_t rank) {
    const Gaussian* const boxes = all.boxes + list * all.keys.wanted;
    const Gaussian own = boxes[rank];
    const float root = sqrtf(own.determinant);
    bool stays = true;
    for (int64_t better = 0; better < rank && stays; ++better) {
      if (boxes[better].group != own.group) continue;
      const Gaussian other = boxes[better];
      if (Distance<float>::of(other, own, sqrtf(other.determinant) * root).at_least() >= farthest)
        continue;
      stays = !(prob_iou(other, own) > threshold);
    }
    all.stays[list * all.keys.wanted + rank] = stays;
  });
}

// A block takes a list, and a thread a stretch of it.
static __global__ void keep_those_that_stay(const OrientedLists all, const Kept kept,
                                            int64_t most) {
  __shared__ int counts[oriented_threads];
  const int64_t list = blockIdx.x, count = all.count(list),
                share = ceil_div(count, oriented_threads);
  const int64_t first = lesser(threadIdx.x * share, count), end = lesser(first + share, count);
  const bool* const stays = all.stays + list * all.keys.wanted;
  int own = 0;
  for (int64_t rank = first; rank < end; ++rank) own += stays[rank] ? 1 : 0;
  counts[threadIdx.x] = own;
  __syncthreads();
  int64_t place = 0;
  for (unsigned i = 0; i < threadIdx.x; ++i) place += counts[i];
  if (threadIdx.x == oriented_threads - 1)
    kept.counts[list] = static_cast<int>(lesser(place + own, most));
  for (int64_t rank = first; rank < end && place < most; ++rank) {
    if (stays[rank]) kept.keys[list * most + place++] = all.keys.sorted(list)[rank];
  }
}

}  // namespace cuda

class OrientedWalkOnGpu {
 public:
  OrientedWalkOnGpu(Carver& carver, const Selection& plan)
      : boxes_(carver.take<Gaussian>(plan.lists * plan.walked)),
        stays_(carver.take<bool>(plan.lists * plan.walked)) {}

  void run(const cuda::Stream& stream, const OrientedTask& task, const cuda::KeyLists& keys,
           const Kept& kept, const int* refused) const {
    const Selection& plan = task.plan;
    const cuda::OrientedLists all{keys, refused, boxes_, stays_};
    const cuda::Grid grid{ceil_div(plan.lists * plan.walked, cuda::oriented_threads),
                          cuda::oriented_threads};
    cuda::launch(cuda::decode_gaussians, stream, grid, task, all);
    cuda::launch(cuda::judge_gaussians, stream, grid, all, plan.rule.threshold,
                 farthest_rival(plan.rule.threshold));
    cuda::launch(cuda::keep_those_that_stay, stream, {plan.lists, cuda::oriented_threads}, all,
                 kept, plan.kept);
  }

 private:
  Gaussian* boxes_;
  bool* stays_;
};

}  // namespace roikit
