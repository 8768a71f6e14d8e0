// How a block of a gradient's CUDA kernel finds the boxes that reach its part of the map.
//
// A first kernel writes the Reach of each entry, and of each run of 32 entries. A warp then passes
// over whole runs that miss it, and meets the other entries in their order. Nothing is sorted and
// nothing is counted, so the order is the same in every call.
#pragma once

#include "base/carver.hpp"
#include "nodes/pooling/cuda/job.cuh"

namespace roikit::cuda {

struct alignas(16) Reach {
  static constexpr int axes = 4;
  Window on[axes];  ///< Images, levels, rows and columns.

  __device__ static Reach nowhere() {
    constexpr Window none{INT32_MAX, 0};
    return {{none, none, none, none}};
  }
  __device__ static Reach of(int64_t image, int level, Window rows, Window columns) {
    if (image < 0 || length_of(rows) == 0 || length_of(columns) == 0) return nowhere();
    const auto index = static_cast<int>(image);
    return {{{index, index + 1}, {level, level + 1}, rows, columns}};
  }

  __device__ bool meets(const Reach& other) const {
    bool all = true;
#pragma unroll
    for (int i = 0; i < axes; ++i)
      all &= on[i].low < other.on[i].high && other.on[i].low < on[i].high;
    return all;
  }

  /// That of all the warp's lanes together.
  __device__ Reach joined() const {
    Reach all = *this;
#pragma unroll
    for (Window& window : all.on) {
      for (int step = 1; step < warp_size; step *= 2) {
        window.low = min(window.low, __shfl_xor_sync(whole_warp, window.low, step));
        window.high = max(window.high, __shfl_xor_sync(whole_warp, window.high, step));
      }
    }
    return all;
  }
};

struct Reaches {
  Reach *of_entries, *of_runs;

  static Reaches lay_out(Carver& carver, int64_t entries) {
    const int64_t runs = ceil_div(entries, warp_size);
    return {carver.take<Reach>(runs * warp_size), carver.take<Reach>(runs)};
  }

  /// A whole warp calls it, with the entries of one run.
  __device__ void write(int64_t entry, const Reach& reach) const {
    of_entries[entry] = reach;
    const Reach run = reach.joined();
    if (entry % warp_size == 0) of_runs[entry / warp_size] = run;
  }
};

/// Goes through those of the entries [first, end) that meet `own`. A whole warp uses it together.
class Filing {
 public:
  /// The entries of so many runs are looked at in one step.
  static constexpr int most_in_a_step = warp_size * warp_size;

  __device__ Filing(const Reaches& reaches, const Reach& own, int64_t first, int64_t end)
      : reaches_(reaches),
        own_(own),
        first_(first),
        end_(end),
        runs_(first / warp_size - warp_size) {}

  /// Returns the number of entries that the next step finds, or -1 if there is no such step.
  __device__ int step() {
    runs_ += warp_size;
    if (runs_ * warp_size >= end_) return -1;
    const int lane = thread_rank() % warp_size;
    const int64_t run = runs_ + lane;
    const unsigned near =
        __ballot_sync(whole_warp, run * warp_size < end_ && meets(reaches_.of_runs + run));
    found_ = 0;
    // Several runs at a time, so that their loads are in flight together.
    constexpr int together = 8;
    for (int first = 0; first < warp_size; first += together) {
      if ((near >> first) % (1 << together) == 0) continue;
      bool are_met[together];
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const int64_t entry = (runs_ + first + i) * warp_size + lane;
        const int64_t within = min(max(entry, first_), end_ - 1);
        are_met[i] = meets(reaches_.of_entries + within) & (entry == within);
      }
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const unsigned entries = __ballot_sync(whole_warp, are_met[i]);
        if (lane == first + i) found_ = entries;
      }
    }
    int up_to_here = __popc(found_);
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const int others = __shfl_up_sync(whole_warp, up_to_here, distance);
      if (lane >= distance) up_to_here += others;
    }
    before_ = up_to_here - __popc(found_);
    return __shfl_sync(whole_warp, up_to_here, warp_size - 1);
  }

  /// One of those that the last step found. Each lane may ask for another. Past their number, the
  /// result means nothing.
  __device__ int64_t entry(int index) const {
    int run = 0;
    for (int half = warp_size / 2; half > 0; half /= 2)
      run += __shfl_sync(whole_warp, before_, run + half) <= index ? half : 0;
    const unsigned found = __shfl_sync(whole_warp, found_, run);
    const int in_run = index - __shfl_sync(whole_warp, before_, run);
    int bit = 0;
    for (int half = warp_size / 2; half > 0; half /= 2)
      bit += __popc(found % (1U << (bit + half))) <= in_run ? half : 0;
    return (runs_ + run) * warp_size + bit;
  }

 private:
  __device__ bool meets(const Reach* other) const {
    const int4 halves[2] = {__ldg(reinterpret_cast<const int4*>(other)),
                            __ldg(reinterpret_cast<const int4*>(other) + 1)};
    return own_.meets(*reinterpret_cast<const Reach*>(halves));
  }

  const Reaches& reaches_;
  Reach own_;
  int64_t first_, end_;
  int64_t runs_;  // the first of this step
  // A lane has one run: a bit for each of its entries, and the number found in the runs before.
  unsigned found_ = 0;
  int before_ = 0;
};

}  // namespace roikit::cuda
