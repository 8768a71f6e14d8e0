// Runs a selection on the GPU, with a fixed number of launches and no host synchronisation.
#pragma once

#include <cooperative_groups.h>

#include <bit>

#include "nodes/selection/cuda/suppress_by_matrix.cuh"
#include "nodes/selection/kernel.hpp"
#include "runtime/context.hpp"

namespace roikit {
namespace cuda {

constexpr int selection_threads = 256;

// One block records the first of a task's bad values.
template <class Task>
__global__ void record_first_fault(const __grid_constant__ Task task, const FaultRecord record) {
  __shared__ unsigned long long first;
  if (threadIdx.x == 0) first = task.checks();
  __syncthreads();
  for_threads(task.checks(), [&](int64_t check) {
    if (task.fault_of(check).kind != Fault::none) atomicMin(&first, check);
  });
  __syncthreads();
  const auto check = static_cast<int64_t>(first);
  if (threadIdx.x == 0 && check < task.checks()) record.write(task.fault_of(check));
}

template <class Task>
__global__ void find_list_ends(const __grid_constant__ Task task, int* live) {
  if (threadIdx.x == 0) live[blockIdx.x] = static_cast<int>(task.plan.candidates);
  __syncthreads();
  for (int64_t i = threadIdx.x; i < task.plan.candidates; i += blockDim.x) {
    if (task.ends_list(blockIdx.x, i)) atomicMin(live + blockIdx.x, static_cast<int>(i));
  }
}

// What a task offers the candidates of one unit to.
struct Collector {
  const KeyLists& keys;
  int64_t first_list;
  int* refused;  // for each list
  FaultRecord record;

  __device__ void operator()(int64_t within, uint32_t index, float score) const {
    const int64_t list = first_list + within;
    // The threads of a warp that add to one list take their places together.
    const auto peers = cooperative_groups::labeled_partition(
        cooperative_groups::coalesced_threads(), static_cast<int>(within));
    const int first =
        peers.shfl(peers.thread_rank() == 0 ? atomicAdd(keys.counts + list, peers.size()) : 0, 0);
    keys.buffers[0][list * keys.capacity + first + peers.thread_rank()] = key_of(score, index);
  }

  // The unit's first list then keeps nothing. One thread of the whole call records its fault.
  __device__ void refuse(Fault fault) const {
    if (atomicExch(refused + first_list, 1) == 0 && atomicExch(refused + keys.lists, 1) == 0)
      record.write(fault);
  }
};

template <class Task>
__global__ void gather_candidates(const __grid_constant__ Task task, const KeyLists keys,
                                  int64_t pieces, int* refused, const FaultRecord record) {
  const Selection& plan = task.plan;
  for_blocks(plan.lists / plan.lists_a_unit * pieces, [&](int64_t turn) {
    const int64_t unit = turn / pieces, element = turn % pieces * selection_threads + threadIdx.x;
    const Scan scan = task.scan(unit);
    if (element >= plan.scanned || !scan.passes(scan[element])) return;
    task.offer(unit, static_cast<uint32_t>(element), scan[element],
               Collector{keys, unit * plan.lists_a_unit, refused, record});
  });
}

// Gives each kept box its rank within its merge, and each list the number that make the cut.
static __global__ void rank_across_lists(const Selection plan, const Kept kept, int* ranks,
                                         int* survivors) {
  const int64_t list = blockIdx.x, first = list - list % plan.lists_a_merge;
  for (int i = threadIdx.x; i < kept.counts[list]; i += blockDim.x) {
    const Key key = plan.merge_key(kept.keys[list * plan.kept + i], list);
    int rank = 0;
    for (int64_t other = first; other < first + plan.lists_a_merge; ++other) {
      if (rank >= plan.cut) break;
      rank += count_above(kept.keys + other * plan.kept, kept.counts[other], key,
                          [&](Key k) { return plan.merge_key(k, other); });
    }
    ranks[list * plan.kept + i] = rank;
    if (rank < plan.cut) atomicMax(survivors + list, i + 1);
  }
}

// One block turns counts into the sums before each, and their total.
static __global__ void sum_counts(const int* counts, int64_t lists, int* sums) {
  __shared__ int parts[selection_threads];
  const int64_t share = ceil_div(lists, selection_threads), first = min(threadIdx.x * share, lists),
                last = min(first + share, lists);
  int sum = 0;
  for (int64_t i = first; i < last; ++i) sum += counts[i];
  parts[threadIdx.x] = sum;
  __syncthreads();
  sum = 0;
  for (unsigned i = 0; i < threadIdx.x; ++i) sum += parts[i];
  for (int64_t i = first; i < last; sum += counts[i++]) sums[i] = sum;
  if (threadIdx.x == selection_threads - 1) sums[lists] = sum;
}

// `ranks` is null unless rows go by score.
template <class Task>
__global__ void write_rows(const __grid_constant__ Task task, const Kept kept, const int* sums,
                           const int* ranks, int64_t items) {
  const Selection& plan = task.plan;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < items;
       i += int64_t{gridDim.x} * blockDim.x) {
    const auto before = [&](int64_t merge) { return sums[merge * plan.lists_a_merge]; };
    const int64_t share = plan.packed ? 0 : plan.rows / plan.merges();
    if (i < plan.merges()) task.finish(i, before(i + 1) - before(i), before(i + 1));
    if (i < plan.rows && plan.fills) {
      const int64_t end = plan.packed
                              ? sums[plan.lists]
                              : i / share * share + before(i / share + 1) - before(i / share);
      if (i >= end) task.fill(i, i == end);
    }
    if (i >= plan.lists * plan.kept) continue;
    const int64_t list = i / plan.kept, place = i % plan.kept, merge = list / plan.lists_a_merge;
    if (place >= sums[list + 1] - sums[list]) continue;
    const int64_t within = ranks != nullptr ? ranks[i] : sums[list] - before(merge) + place;
    task.write((plan.packed ? before(merge) : merge * share) + within, list, index_of(kept.keys[i]),
               score_of(kept.keys[i]));
  }
}

template <class Task>
class GpuSelection {
 public:
  using FirstStep = typename Task::FirstStepOnGpu;

  GpuSelection(Isa /*isa*/, const Task& task, Carver& carver, int /*threads*/)
      : task_(task), plan_(task.plan), own_walk_(carver, task.plan) {
    const int64_t lists = plan_.lists, start = carver.used();
    all_.tickets = carver.take<unsigned>(1);
    all_.progress = carver.take<Progress>(lists);
    all_.keys.counts = carver.take<int>(lists);
    all_.kept.counts = carver.take<int>(lists);
    survivors_ = carver.take<int>(lists);
    all_.refused = carver.take<int>(lists + 1);
    CandidateGrid<typename Task::Box>& grid = all_.grid;
    // Against fewer kept boxes than this, comparing with all is as fast.
    constexpr int64_t many_kept = 8192;
    if (plan_.suppresses && std::min(plan_.kept, plan_.walked) > many_kept) {
      grid.capacity = plan_.walked;
      grid.bucket_bits =
          static_cast<int>(std::bit_width(static_cast<std::uint64_t>(grid.capacity)));
      grid.buckets = carver.take<int>(lists << grid.bucket_bits);
      grid.used_grids = carver.take<unsigned long long>(lists);
    }
    // A larger call has room for the matrix too, since its scratch must do for a smaller one.
    const int64_t chunks = ceil_div(plan_.walked, chunk_size),
                  tiles = lists * RivalMatrix::tiles_before(chunks);
    const bool is_long_enough = plan_.suppresses && chunks >= RivalMatrix::fewest_chunks;
    const int64_t held_tiles = is_long_enough ? std::min(tiles, RivalMatrix::most_tiles) : 0;
    if (held_tiles == tiles && is_long_enough) matrix_.chunks = static_cast<int>(chunks);
    matrix_.fates = carver.take<RivalMatrix::Fates>(held_tiles * chunk_words);
    zeroed_bytes_ = carver.used() - start;
    // A call with a matrix needs none of the next four, so they share their memory.
    Carver for_matrix = carver;
    matrix_.words = for_matrix.take<RivalMatrix::Word>(held_tiles * RivalMatrix::tile_words);
    all_.boxes = carver.take<typename Task::Box>(lists * plan_.kept);
    grid.next = carver.take<int>(lists * grid.capacity);
    grid.boxes = carver.take<typename Task::Box>(lists * grid.capacity);
    all_.kept_bits =
        carver.take<unsigned>(lists * ceil_div(grid.capacity, chunk_size) * chunk_words);
    if (for_matrix.used() > carver.used()) carver = for_matrix;
    sums_ = carver.take<int>(lists + 1);
    all_.keys = {.buffers = {carver.take<Key>(lists * plan_.candidates),
                             carver.take<Key>(
                                 plan_.candidates > KeyLists::tile ? lists * plan_.candidates : 0)},
                 .counts = all_.keys.counts,
                 .lists = lists,
                 .capacity = plan_.candidates,
                 .wanted = plan_.walked};
    all_.kept.keys = carver.take<Key>(lists * plan_.kept);
    ranks_ = carver.take<int>(plan_.ranks_across_lists() ? lists * plan_.kept : 0);
  }

  static void refuse_bad_values(Context& context, const Task& task) {
    if (task.checks() == 0) return;
    const auto& stream = static_cast<const Stream&>(*state_of(context).backend);
    launch(record_first_fault<Task>, stream, {1, selection_threads}, task, stream.fault_record());
  }

  static void find_ends(Context& context, const Task& task, int* live) {
    launch(find_list_ends<Task>, static_cast<Stream&>(*state_of(context).backend),
           {task.lists_with_ends(), selection_threads}, task, live);
  }

  Kept select(Context& context) {
    stream_ = static_cast<Stream*>(state_of(context).backend.get());
    if (plan_.lists == 0 && plan_.rows == 0) return all_.kept;
    check(cudaMemsetAsync(all_.tickets, 0, zeroed_bytes_, stream_->handle()), "cudaMemsetAsync");
    if (plan_.kept == 0) return all_.kept;
    const int64_t pieces = ceil_div(plan_.scanned, selection_threads);
    launch(gather_candidates<Task>, *stream_,
           {plan_.lists / plan_.lists_a_unit * pieces, selection_threads}, task_, all_.keys, pieces,
           all_.refused, stream_->fault_record());
    sort_lists(*stream_, all_.keys);
    if constexpr (std::is_same_v<typename Task::WalkOnGpu, Greedy>) {
      suppress_greedily();
    } else {
      own_walk_.run(*stream_, task_, all_.keys, all_.kept, all_.refused);
    }
    return all_.kept;
  }

  void write() const {
    if (plan_.lists == 0 && plan_.rows == 0) return;
    const bool ranks = plan_.ranks_across_lists();
    if (ranks)
      launch(rank_across_lists, *stream_, {plan_.lists, selection_threads}, plan_, all_.kept,
             ranks_, survivors_);
    launch(sum_counts, *stream_, {1, selection_threads}, ranks ? survivors_ : all_.kept.counts,
           plan_.lists, sums_);
    const int64_t items = std::max({plan_.lists * plan_.kept, plan_.rows, plan_.merges()});
    launch(write_rows<Task>, *stream_, {ceil_div(items, selection_threads), selection_threads},
           task_, all_.kept, sums_, ranks && plan_.by_score ? ranks_ : nullptr, items);
  }

 private:
  void suppress_greedily() const {
    if (matrix_.chunks > 0) {
      const Grid grid{.blocks = RivalMatrix::tiles_before(matrix_.chunks) * chunk_parts,
                      .threads = chunk_size,
                      .layers = static_cast<int>(plan_.lists)};
      launch(find_rivals<Task>, *stream_, grid, task_, all_.keys, matrix_, all_.refused);
      launch(settle_by_matrix, *stream_, {plan_.lists * matrix_.chunks, RivalMatrix::tile_words},
             plan_, all_.keys, all_.kept, matrix_, all_.tickets, all_.refused);
      return;
    }
    launch(index_candidates<Task>, *stream_,
           {ceil_div(plan_.lists * all_.grid.capacity, selection_threads), selection_threads},
           task_, all_.keys, all_.grid, all_.refused);
    launch(suppress_chunks<Task>, *stream_,
           {plan_.lists * ceil_div(plan_.walked, chunk_size), chunk_size * chunk_parts}, task_,
           all_);
  }

  const Task& task_;
  const Selection& plan_;
  typename Task::WalkOnGpu own_walk_;
  const Stream* stream_ = nullptr;
  Suppression<typename Task::Box> all_{};
  RivalMatrix matrix_{};
  int *survivors_, *sums_, *ranks_;
  int64_t zeroed_bytes_;
};

}  // namespace cuda

template <class Task>
std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<Task>& source,
                                            std::size_t device_inputs, const std::string& label) {
  return std::make_unique<SelectionKernel<cuda::GpuSelection, Task>>(
      Isa::ref, source,
      [=](const Call& call) { cuda::Stream::of(call, {device_inputs}).report_as(label); });
}

}  // namespace roikit
