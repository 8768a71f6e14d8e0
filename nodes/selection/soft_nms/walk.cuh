// The GPU's walk of SoftNms. A block takes a list, and for each box that it keeps, its threads
// decay their shares of the others and find the next best.
#pragma once

#include "nodes/keys.cuh"
#include "nodes/selection/cuda/sort.hpp"
#include "nodes/selection/soft_nms/task.hpp"

namespace roikit {
namespace cuda {

constexpr int soft_threads = 512;

/// `boxes` and `live` have `keys.capacity` places for each list. A key is 0 once it is not live.
static __global__ __launch_bounds__(soft_threads) void decay_lists(
    const __grid_constant__ SoftNmsTask task, const KeyLists keys, const Kept kept,
    const int* refused, Corners* boxes, Key* live) {
  const int64_t list = blockIdx.x, count = refused[list] != 0 ? 0 : keys.counts[list];
  if (count == 0) return;
  boxes += list * keys.capacity;
  live += list * keys.capacity;
  for (int64_t i = threadIdx.x; i < count; i += soft_threads) {
    const Key key = keys.sorted(list)[i];
    boxes[i] = task.corners(list, index_of(key));
    live[i] = score_of(key) >= task.decay.least_score ? key : 0;
  }
  int done = 0;
  // The best box comes first whatever its score, as in mmcv.
  for (Key best = keys.sorted(list)[0]; best != 0 && done < task.plan.kept; ++done) {
    if (threadIdx.x == 0) kept.keys[list * task.plan.kept + done] = best;
    const Corners own = task.corners(list, index_of(best));
    Key next = 0;
    for (int64_t i = threadIdx.x; i < count; i += soft_threads) {
      const Key key = live[i];
      if (key == 0) continue;
      const float score = task.decay.decayed(score_of(key), task.decay.iou(own, boxes[i]));
      live[i] = key == best || std::isnan(score) ? 0 : key_of(score, index_of(key));
      next = greater(live[i], next);
    }
    best = highest_in_block(next);
  }
  if (threadIdx.x == 0) kept.counts[list] = done;
}

}  // namespace cuda

class SoftWalkOnGpu {
 public:
  SoftWalkOnGpu(Carver& carver, const Selection& plan)
      : boxes_(carver.take<Corners>(plan.lists * plan.candidates)),
        live_(carver.take<Key>(plan.lists * plan.candidates)) {}

  void run(const cuda::Stream& stream, const SoftNmsTask& task, const cuda::KeyLists& keys,
           const Kept& kept, const int* refused) const {
    cuda::launch(cuda::decay_lists, stream, {task.plan.lists, cuda::soft_threads}, task, keys, kept,
                 refused, boxes_, live_);
  }

 private:
  Corners* boxes_;
  Key* live_;
};

}  // namespace roikit
