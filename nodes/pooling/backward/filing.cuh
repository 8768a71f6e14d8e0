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
  __device__ Filing(const Reaches& reaches, const Reach& own, int64_t first, int64_t end)
      : reaches_(reaches),
        own_(own),
        first_(first),
        end_(end),
        runs_(first / warp_size - warp_size) {}

  /// -1 once there are no more.
  __device__ int64_t next() {
    const int lane = thread_rank() % warp_size;
    while (entries_left_ == 0) {
      while (runs_left_ == 0) {
        if ((runs_ + warp_size) * warp_size >= end_) return -1;
        runs_ += warp_size;
        const int64_t run = runs_ + lane;
        runs_left_ =
            __ballot_sync(whole_warp, run * warp_size < end_ && meets(reaches_.of_runs[run]));
      }
      entries_ = (runs_ + take_lowest(runs_left_)) * warp_size;
      const int64_t entry = entries_ + lane;
      entries_left_ = __ballot_sync(
          whole_warp, entry >= first_ && entry < end_ && meets(reaches_.of_entries[entry]));
    }
    return entries_ + take_lowest(entries_left_);
  }

 private:
  // By value, so that its numbers come in two loads.
  __device__ bool meets(const Reach other) const { return own_.meets(other); }

  __device__ static int take_lowest(unsigned& bits) {
    const int place = __ffs(static_cast<int>(bits)) - 1;
    bits &= bits - 1;
    return place;
  }

  const Reaches& reaches_;
  Reach own_;
  int64_t first_, end_;
  int64_t runs_, entries_ = 0;  // what bit 0 of each mask stands for
  unsigned runs_left_ = 0, entries_left_ = 0;
};

}  // namespace roikit::cuda
