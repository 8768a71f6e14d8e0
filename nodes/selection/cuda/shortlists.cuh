// Makes shortlists on the GPU, by a radix selection of the keys.
//
// Each pass counts a level's keys by one more digit, and so narrows down a *bar* that the wanted
// ones reach. As soon as few enough reach it, mostly after one or two passes, the later passes do
// nothing. Those few are then collected and sorted.
#pragma once

#include "nodes/selection/cuda/sort.hpp"
#include "nodes/selection/heads/shortlists.hpp"
#include "runtime/context.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {

constexpr int shortlist_threads = 256, scores_a_thread = 8;
constexpr int key_bits = 64, digit_bits = 11, digit_values = 1 << digit_bits;

/// Of one list. It starts as zeros.
struct BarSearch {
  Key bar;
  int above;  ///< The keys whose digits so far are above the bar's.
  bool is_settled;
  unsigned blocks_done;
  int tally[digit_values];
};

/// A block's share of one level of one image.
template <class Task>
struct ScorePiece {
  __device__ ScorePiece(const Task& its_task, int most_pieces)
      : task(its_task),
        list(blockIdx.x / most_pieces),
        piece(blockIdx.x % most_pieces),
        level(static_cast<int>(list % task.maps.level_count)),
        pieces(static_cast<int>(
            min(int64_t{most_pieces}, ceil_div(task.maps.levels[level].scores.strides.image,
                                               shortlist_threads * scores_a_thread)))) {}

  /// Calls `body(key)` for this thread's keys from `from` on.
  template <class Body>
  __device__ void for_keys(Key from, Body body) const {
    const HeadMap& map = task.maps.levels[level].scores;
    const int64_t image = list / task.maps.level_count;
    // The lowest keys are those of no number, and fmaxf passes over the NaN that they give.
    const float bar = fmaxf(task.least, score_of(from)), least = task.least_value(bar);
    const int64_t end = map.strides.image, step = pieces * shortlist_threads;
    for (int64_t first = piece * shortlist_threads + threadIdx.x; first < end;
         first += scores_a_thread * step) {
      unsigned passed = 0;
      // With no branch between them, the loads' waits for memory overlap.
      with_type(map.values.type, [&]<class T>(T /*zero*/) {
        const T* const values = static_cast<const T*>(map.values.data) + image * end;
#pragma unroll
        for (int i = 0; i < scores_a_thread; ++i) {
          const auto value = static_cast<float>(values[min(first + i * step, end - 1)]);
          passed |= (value >= least ? 1U : 0U) << i;
        }
      });
      for (; passed != 0; passed &= passed - 1) {
        const int64_t element = first + (__ffs(static_cast<int>(passed)) - 1) * step;
        if (element >= end) break;
        const Key key = key_of_element(task, image, level, static_cast<uint32_t>(element),
                                       map.values[image * end + element], bar);
        if (key != 0 && key >= from) body(key);
      }
    }
  }

  const Task& task;
  int64_t list;
  int piece, level, pieces;
};

/// One block adds the digit at `shift` to the bar, and clears the tally. `counts` is shared memory.
__device__ inline void add_digit(BarSearch& search, int shift, const KeyLists& keys, int* counts) {
  constexpr int run = digit_values / shortlist_threads;
  __shared__ int sums[shortlist_threads];
  int sum = 0;
  for (int digit = threadIdx.x * run; digit < (threadIdx.x + 1) * run; ++digit)
    sum += counts[digit] = atomicExch(search.tally + digit, 0);
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int above = search.above, digit = digit_values - 1;
  for (; digit >= run && above + sums[digit / run] < keys.wanted; digit -= run)
    above += sums[digit / run];
  for (; digit > 0 && above + counts[digit] < keys.wanted; --digit) above += counts[digit];
  search.bar |= Key{static_cast<unsigned>(digit)} << shift;
  search.above = above;
  search.is_settled = above + counts[digit] <= keys.capacity;
  search.blocks_done = 0;
}

/// The bar's bits from `known` on are settled.
template <class Task>
__global__ void narrow_bars(const __grid_constant__ Task task, BarSearch* searches,
                            const KeyLists keys, int most_pieces, int known) {
  const ScorePiece<Task> own(task, most_pieces);
  BarSearch& search = searches[own.list];
  if (own.piece >= own.pieces || search.is_settled) return;
  __shared__ int counts[digit_values];
  for (int digit = threadIdx.x; digit < digit_values; digit += blockDim.x) counts[digit] = 0;
  __syncthreads();
  const Key bar = search.bar;
  const int shift = max(known - digit_bits, 0);
  own.for_keys(bar, [&](Key key) {
    if (known == key_bits || key >> known == bar >> known)
      atomicAdd(counts + (key >> shift) % digit_values, 1);
  });
  __syncthreads();
  for (int digit = threadIdx.x; digit < digit_values; digit += blockDim.x) {
    if (counts[digit] != 0) atomicAdd(search.tally + digit, counts[digit]);
  }
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicAdd(&search.blocks_done, 1) == own.pieces - 1;
  if (__syncthreads_or(is_last) != 0) add_digit(search, shift, keys, counts);
}

template <class Task>
__global__ void collect_from_bars(const __grid_constant__ Task task, const BarSearch* searches,
                                  const KeyLists keys, int most_pieces) {
  const ScorePiece<Task> own(task, most_pieces);
  if (own.piece >= own.pieces) return;
  own.for_keys(searches[own.list].bar, [&](Key key) {
    keys.buffers[0][own.list * keys.capacity + atomicAdd(keys.counts + own.list, 1)] = key;
  });
}

static __global__ void write_shortlists(const Shortlists shortlists, const KeyLists keys) {
  for_threads(keys.lists * shortlists.length, [&](int64_t place) {
    const int64_t list = place / shortlists.length, rank = place % shortlists.length;
    shortlists.put(place, rank < keys.counts[list] ? keys.sorted(list)[rank] : 0);
  });
}

template <class Task>
class GpuShortlists {
 public:
  GpuShortlists(Isa /*isa*/, Task& task, Carver& carver, int /*threads*/) : task_(task) {
    const int64_t lists = task.maps.images * task.maps.level_count, start = carver.used();
    // Sorting some keys in vain costs less than one more pass.
    const int64_t wanted = task.shortlists.length, capacity = 2 * wanted + KeyLists::tile;
    searches_ = carver.take<BarSearch>(lists);
    int* const counts = carver.take<int>(lists);
    zeroed_bytes_ = carver.used() - start;
    keys_ = {.buffers = {carver.take<Key>(lists * capacity), carver.take<Key>(lists * capacity)},
             .counts = counts,
             .lists = lists,
             .capacity = capacity,
             .wanted = wanted};
    task.shortlists.lay_out(carver, lists);
  }

  void run(Context& context) const {
    if (keys_.lists == 0) return;
    const auto& stream = static_cast<const Stream&>(*state_of(context).backend);
    check(cudaMemsetAsync(searches_, 0, zeroed_bytes_, stream.handle()), "cudaMemsetAsync");
    // The images' finest levels, which hold most scores, should fill the GPU between them.
    constexpr int blocks_a_multiprocessor = 8;
    const auto pieces = static_cast<int>(
        ceil_div(stream.multiprocessors() * blocks_a_multiprocessor, task_.maps.images));
    const Grid grid{keys_.lists * pieces, shortlist_threads};
    for (int known = key_bits; known > 0; known -= digit_bits)
      launch(narrow_bars<Task>, stream, grid, task_, searches_, keys_, pieces, known);
    launch(collect_from_bars<Task>, stream, grid, task_, searches_, keys_, pieces);
    sort_lists(stream, keys_);
    launch(write_shortlists, stream,
           {ceil_div(keys_.lists * keys_.wanted, shortlist_threads), shortlist_threads},
           task_.shortlists, keys_);
  }

 private:
  const Task& task_;
  BarSearch* searches_;
  KeyLists keys_;
  int64_t zeroed_bytes_;
};

}  // namespace roikit::cuda
