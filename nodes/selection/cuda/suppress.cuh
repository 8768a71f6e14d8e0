// Greedy suppression on the GPU, in memory linear in the boxes. A block takes a chunk of one list's
// sorted candidates. It compares them with each other, then with the boxes that earlier chunks
// keep, as those come in, and last adds its own. Chunks are handed out in order, so a block waits
// only for blocks that are already running.
#pragma once

#include <cuda/atomic>

#include "nodes/selection/cuda/sort.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {

constexpr int chunk_size = 256, chunk_parts = 4, part_size = chunk_size / chunk_parts;

template <class Box>
struct Suppression {
  KeyLists keys;
  Kept kept;
  Box* boxes;
  /// For each list, the chunks that are done in the high half, and the boxes kept in the low.
  unsigned long long* progress;
  unsigned* tickets;
  int* refused;  ///< Whether each list has a bad value, and then whether any has.
};

using Progress = ::cuda::atomic_ref<unsigned long long, ::cuda::thread_scope_device>;

template <class Task>
__global__ __launch_bounds__(chunk_size* chunk_parts) void suppress_chunks(
    const Task task, const Suppression<typename Task::Box> all) {
  using Box = typename Task::Box;
  const Selection& plan = task.plan;
  __shared__ Box own[chunk_size], earlier[chunk_size];
  __shared__ unsigned long long news;
  __shared__ __align__(8) unsigned alive[chunk_size / warp_size];
  __shared__ unsigned beaten[chunk_size];
  __shared__ unsigned ticket;
  const int me = threadIdx.x % chunk_size, part = threadIdx.x / chunk_size;
  if (threadIdx.x == 0) {
    ticket = atomicAdd(all.tickets, 1);
    news = Progress(all.progress[ticket % plan.lists]).load(::cuda::memory_order_acquire);
  }
  __syncthreads();
  const int64_t list = ticket % plan.lists;
  const auto chunk = static_cast<int>(ticket / plan.lists), most = static_cast<int>(plan.kept);
  const auto count = static_cast<int>(
      min(min(int64_t{all.keys.counts[list]}, plan.walked) - int64_t{chunk} * chunk_size,
          int64_t{chunk_size}));
  if (count <= 0 || static_cast<int>(news) >= most || all.refused[list] != 0) return;

  Key key = 0;
  if (part == 0) {
    if (me < count) key = all.keys.sorted(list)[int64_t{chunk} * chunk_size + me];
    Box box{};
    const bool valid = me < count && (!plan.suppresses || task.decode(list, index_of(key), box));
    own[me] = box;
    beaten[me] = valid ? 0 : 1;
  }
  __syncthreads();
  const Box box = own[me];
  const bool compares = plan.suppresses && beaten[me] == 0;
  bool out = beaten[me] != 0;
  unsigned long long rivals = 0;  // of this thread's part of the chunk
  const int before_me = compares ? min(part_size, me - part * part_size) : 0;
  for (int i = 0; i < before_me; ++i) {
    if (suppresses(own[part * part_size + i], box, plan.rule)) rivals |= 1ULL << i;
  }

  Box* kept_boxes = all.boxes + list * plan.kept;
  int seen = 0;
  for (int done = 0; done < chunk;) {
    __syncthreads();
    if (threadIdx.x == 0) {
      while (static_cast<int>(news >> 32) <= done && static_cast<int>(news) < most) {
        news = Progress(all.progress[list]).load(::cuda::memory_order_acquire);
      }
    }
    __syncthreads();
    const auto known = static_cast<int>(news);
    done = static_cast<int>(news >> 32);
    if (known >= most) return;
    if (!plan.suppresses) seen = known;
    for (; seen < known; seen += chunk_size) {
      const int fresh = min(chunk_size, known - seen);
      __syncthreads();
      for (int i = threadIdx.x; i < fresh * static_cast<int>(sizeof(Box) / 4); i += blockDim.x) {
        reinterpret_cast<int*>(earlier)[i] =
            __ldcg(reinterpret_cast<const int*>(kept_boxes + seen) + i);
      }
      __syncthreads();
      for (int i = part; i < fresh && !out; i += chunk_parts)
        out = suppresses(earlier[i], box, plan.rule);
    }
    seen = known;
  }

  // A box stays if no box that stays beats it. Each round settles at least one more.
  __syncthreads();
  if (out) atomicOr(&beaten[me], 1);
  for (bool stays = false, changed = true; changed;) {
    __syncthreads();
    const bool before = stays;
    if (part == 0) {
      stays = beaten[me] == 0;
      beaten[me] &= 1;
      const unsigned ballot = __ballot_sync(whole_warp, stays);
      if (me % warp_size == 0) alive[me / warp_size] = ballot;
    }
    changed = __syncthreads_or(stays != before) != 0;
    if ((rivals & reinterpret_cast<unsigned long long*>(alive)[part]) != 0)
      atomicOr(&beaten[me], 2);
  }

  int place = seen, total = seen;
  for (int word = 0; word < chunk_size / warp_size; ++word) {
    total += __popc(alive[word]);
    if (word <= me / warp_size)
      place +=
          __popc(word < me / warp_size ? alive[word] : alive[word] & ((1U << me % warp_size) - 1));
  }
  if (part == 0 && (alive[me / warp_size] >> me % warp_size & 1) != 0 && place < most) {
    kept_boxes[place] = box;
    all.kept.keys[list * plan.kept + place] = key;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    all.kept.counts[list] = min(total, most);
    Progress(all.progress[list])
        .store(static_cast<unsigned long long>(chunk + 1) << 32 | min(total, most),
               ::cuda::memory_order_release);
  }
}

}  // namespace roikit::cuda
