// Greedy suppression on the GPU, in memory linear in the boxes.
//
// A block takes a *chunk* of one list's sorted candidates, with four threads for each box. Chunks
// are handed out in order, so a block waits only for blocks that are already running. A block:
//
//   1. finds each box's *rivals*, the better boxes of the chunk that would suppress it;
//   2. learns which of its boxes an earlier chunk suppresses. It compares them with all that those
//      keep, as they come in. In a long list it looks up the few that are near, and waits for their
//      fate;
//   3. settles its own boxes, and adds those that stay to the list's.
#pragma once

#include <cuda/atomic>

#include "nodes/selection/cuda/candidate_grid.cuh"

namespace roikit::cuda {

constexpr int chunk_size = 256, chunk_parts = 4, part_size = chunk_size / chunk_parts;
constexpr int chunk_words = chunk_size / warp_size;  ///< With a bit for each box.

/// How far a list has come. It is read and written whole.
struct alignas(8) Progress {
  int chunks, kept;
};

template <class Box>
struct Suppression {
  KeyLists keys;
  Kept kept;
  Box* boxes;          ///< The kept ones.
  Progress* progress;  ///< Of each list.
  unsigned* tickets;
  int* refused;  ///< Whether each list has a bad value, and then whether any has.
  CandidateGrid<Box> grid;
  unsigned* kept_bits;  ///< With a grid: a bit for each rank of the chunks that are done.
};

template <class Box>
struct ChunkMemory {
  /// Why a box does not stay.
  static constexpr unsigned for_good = 1, in_this_round = 2;
  static constexpr int most_open_rivals = 4096;

  Box own[chunk_size], earlier[chunk_size];
  unsigned beaten[chunk_size];
  alignas(8) unsigned stays[chunk_words];
  Progress news;
  unsigned ticket;
  /// Rivals in earlier chunks that are not yet done, each as `distance * chunk_size + box`. The
  /// distance is in ranks, back from this chunk's first.
  unsigned open_rivals[most_open_rivals];
  int open_count;
};

/// One thread's view of its block's chunk. All threads must call each method together.
template <class Task>
class Chunk {
 public:
  using Box = typename Task::Box;

  __device__ Chunk(const Task& task, const Suppression<Box>& all, ChunkMemory<Box>& shared)
      : task_(task), plan_(task.plan), all_(all), shared_(shared) {
    if (threadIdx.x == 0) {
      shared.ticket = atomicAdd(all.tickets, 1);
      shared.news = progress_of(shared.ticket % plan_.lists).load(::cuda::memory_order_acquire);
      shared.open_count = 0;
    }
    __syncthreads();
    list_ = shared.ticket % plan_.lists;
    chunk_ = static_cast<int>(shared.ticket / plan_.lists);
    news_ = shared.news;
  }

  __device__ void run() {
    const int64_t left = min(int64_t{all_.keys.counts[list_]}, plan_.walked) - first_rank();
    if (left <= 0 || is_full() || all_.refused[list_] != 0) return;
    load(left);
    const unsigned long long rivals = rivals_in_my_part();
    if (!plan_.suppresses) {
      wait_for(chunk_);
    } else if (look_up_earlier_rivals()) {
      wait_for_open_rivals();
    } else {
      compare_with_all_kept();
    }
    if (is_full()) return;
    settle(rivals);
    publish();
  }

 private:
  using Memory = ChunkMemory<Box>;

  __device__ auto progress_of(int64_t list) const {
    return ::cuda::atomic_ref<Progress, ::cuda::thread_scope_device>(all_.progress[list]);
  }
  __device__ int64_t first_rank() const { return int64_t{chunk_} * chunk_size; }
  __device__ bool is_full() const { return news_.kept >= plan_.kept; }
  __device__ unsigned* kept_bits() const {
    return all_.kept_bits + list_ * ceil_div(all_.grid.capacity, chunk_size) * chunk_words;
  }
  __device__ bool was_kept(int64_t rank) const {
    return (__ldcg(kept_bits() + rank / warp_size) >> rank % warp_size & 1) != 0;
  }

  // Until so many chunks are done, or the list is full.
  __device__ void wait_for(int chunks) {
    __syncthreads();
    if (threadIdx.x == 0) {
      while (news_.chunks < chunks && !is_full())
        news_ = progress_of(list_).load(::cuda::memory_order_acquire);
      shared_.news = news_;
    }
    __syncthreads();
    news_ = shared_.news;
  }

  __device__ void load(int64_t count) {
    if (part_ == 0) {
      Box box{};
      if (me_ < count) key_ = all_.keys.sorted(list_)[first_rank() + me_];
      const bool is_valid =
          me_ < count && (!plan_.suppresses || task_.decode(list_, index_of(key_), box));
      shared_.own[me_] = box;
      shared_.beaten[me_] = is_valid ? 0 : Memory::for_good;
    }
    __syncthreads();
    box_ = shared_.own[me_];
    is_out_ = shared_.beaten[me_] != 0;
  }

  // A bit for each box of this thread's quarter of the chunk.
  __device__ unsigned long long rivals_in_my_part() const {
    unsigned long long rivals = 0;
    const int before_me =
        plan_.suppresses && !is_out_ ? min(part_size, me_ - part_ * part_size) : 0;
    for (int i = 0; i < before_me; ++i) {
      if (suppresses(shared_.own[part_ * part_size + i], box_, plan_.rule)) rivals |= 1ULL << i;
    }
    return rivals;
  }

  __device__ void compare_with_all_kept() {
    const Box* kept = all_.boxes + list_ * plan_.kept;
    for (int chunks = 0, seen = 0; chunks < chunk_; chunks = news_.chunks, seen = news_.kept) {
      wait_for(chunks + 1);
      if (is_full()) return;
      for (; seen < news_.kept; seen += chunk_size) {
        const int count = min(chunk_size, news_.kept - seen);
        __syncthreads();
        // Past the first cache, which another block's writes do not reach.
        for (int i = threadIdx.x; i < count * static_cast<int>(sizeof(Box) / 4); i += blockDim.x)
          reinterpret_cast<int*>(shared_.earlier)[i] =
              __ldcg(reinterpret_cast<const int*>(kept + seen) + i);
        __syncthreads();
        for (int i = part_; i < count && !is_out_; i += chunk_parts)
          is_out_ = suppresses(shared_.earlier[i], box_, plan_.rule);
      }
    }
  }

  // Returns whether it found them all. One that is done and kept puts a box out at once.
  __device__ bool look_up_earlier_rivals() {
    if (all_.grid.capacity == 0) return false;
    const int64_t done = int64_t{news_.chunks} * chunk_size;
    const auto visit = [&](int rank) {
      if (rank >= first_rank() || (rank < done && !was_kept(rank))) return true;
      if (!suppresses(all_.grid.boxes[list_ * all_.grid.capacity + rank], box_, plan_.rule))
        return true;
      if (rank < done) {
        is_out_ = true;
        return false;
      }
      // Those chunks are all running, so they are at most a few thousand.
      const int at = atomicAdd(&shared_.open_count, 1);
      if (at < Memory::most_open_rivals)
        shared_.open_rivals[at] = static_cast<unsigned>(first_rank() - rank) * chunk_size + me_;
      return at < Memory::most_open_rivals;
    };
    const bool found_all = is_out_ || !can_overlap(box_) ||
                           all_.grid.search(list_, box_, plan_.rule, part_, chunk_parts, visit);
    // A search that ran out of room has stopped as if it were done, and the count tells.
    return __syncthreads_and(found_all) != 0 && shared_.open_count <= Memory::most_open_rivals;
  }

  __device__ void wait_for_open_rivals() {
    wait_for(chunk_);
    if (is_full()) return;
    for (int i = threadIdx.x; i < shared_.open_count; i += blockDim.x) {
      const unsigned rival = shared_.open_rivals[i];
      if (was_kept(first_rank() - rival / chunk_size))
        atomicOr(&shared_.beaten[rival % chunk_size], Memory::for_good);
    }
  }

  // A box stays if no rival stays. Each round takes the last one's answer for that, and so settles
  // at least one more box, from the best on. It ends when nothing changes.
  __device__ void settle(unsigned long long rivals) {
    __syncthreads();
    if (is_out_) atomicOr(&shared_.beaten[me_], Memory::for_good);
    for (bool stays = false, changed = true; changed;) {
      __syncthreads();
      const bool stayed = stays;
      if (part_ == 0) {
        stays = shared_.beaten[me_] == 0;
        shared_.beaten[me_] &= Memory::for_good;
        const unsigned ballot = __ballot_sync(whole_warp, stays);
        if (me_ % warp_size == 0) shared_.stays[me_ / warp_size] = ballot;
      }
      changed = __syncthreads_or(stays != stayed) != 0;
      if ((rivals & reinterpret_cast<const unsigned long long*>(shared_.stays)[part_]) != 0)
        atomicOr(&shared_.beaten[me_], Memory::in_this_round);
    }
  }

  __device__ void publish() const {
    const int word = me_ / warp_size, most = static_cast<int>(plan_.kept);
    const unsigned my_bit = 1U << me_ % warp_size;
    int place = news_.kept + __popc(shared_.stays[word] & (my_bit - 1)), total = news_.kept;
    for (int i = 0; i < chunk_words; ++i) {
      total += __popc(shared_.stays[i]);
      if (i < word) place += __popc(shared_.stays[i]);
    }
    if (part_ == 0 && (shared_.stays[word] & my_bit) != 0 && place < most) {
      all_.boxes[list_ * plan_.kept + place] = box_;
      all_.kept.keys[list_ * plan_.kept + place] = key_;
    }
    if (all_.grid.capacity > 0 && threadIdx.x < chunk_words)
      kept_bits()[chunk_ * chunk_words + threadIdx.x] = shared_.stays[threadIdx.x];
    __syncthreads();
    if (threadIdx.x != 0) return;
    all_.kept.counts[list_] = min(total, most);
    progress_of(list_).store({.chunks = chunk_ + 1, .kept = min(total, most)},
                             ::cuda::memory_order_release);
  }

  const Task& task_;
  const Selection& plan_;
  const Suppression<Box>& all_;
  Memory& shared_;
  const int me_ = threadIdx.x % chunk_size, part_ = threadIdx.x / chunk_size;
  int64_t list_;
  int chunk_;
  Progress news_;  // the last that this block has heard
  Key key_ = 0;    // in part 0 alone
  Box box_;
  bool is_out_;  // as far as this thread knows
};

template <class Task>
__global__ __launch_bounds__(chunk_size* chunk_parts) void suppress_chunks(
    const __grid_constant__ Task task,
    const __grid_constant__ Suppression<typename Task::Box> all) {
  __shared__ ChunkMemory<typename Task::Box> shared;
  Chunk<Task>(task, all, shared).run();
}

}  // namespace roikit::cuda
