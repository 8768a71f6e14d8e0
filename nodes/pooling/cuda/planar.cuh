// Pools planar input box by box. Four threads share a bin, each with its own x taps, so that a warp
// reads along a row of the map. A thread takes eight channels at a time.
#pragma once

#include "nodes/pooling/cuda/plan.cuh"

namespace roikit::cuda {

constexpr int planar_sharers = 4, planar_depth = 8;

template <class T>
struct PlanarPixel {
  T values[planar_depth];
  __device__ float operator[](int i) const { return static_cast<float>(values[i]); }
};

// Halves `count` values: the thread with `bit` set keeps the upper half, merged with its partner's.
template <Reduce reduce, int count>
__device__ void fold(float (&values)[planar_depth], int bit) {
  const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
  for (int i = 0; i < count / 2; ++i) {
    const float low = values[i], high = values[i + count / 2];
    values[i] =
        merged<reduce>(upper ? high : low, __shfl_xor_sync(whole_warp, upper ? low : high, bit));
  }
}

// One x tap by `rows` y taps, with all loads in flight at once.
template <int rows, class T, class BinTotal>
__device__ void add_short_column(BinTotal& total, const T* planes, unsigned plane, const Tap* y,
                                 Tap x) {
  PlanarPixel<T> pixels[rows];
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const T* first = advanced(planes, y[row].index + x.index, sizeof(T));
#pragma unroll
    for (int i = 0; i < planar_depth; ++i)
      pixels[row].values[i] = read_only(i == 0 ? first : advanced(first, i, plane));
  }
#pragma unroll
  for (int row = 0; row < rows; ++row) total.add(y[row].weight * x.weight, pixels[row]);
}

// A sharer's part of a bin, in `channels` planes.
template <Reduce reduce, class T>
__device__ Total<reduce, planar_depth> pool_share(const T* planes, unsigned plane, int channels,
                                                  const Tap* taps, TapList ys, TapList xs,
                                                  float lowest) {
  Total<reduce, planar_depth> total(xs.count > 0, lowest);
#pragma unroll 1
  for (int tap = threadIdx.x % planar_sharers * total.step; tap < xs.count;
       tap += planar_sharers * total.step) {
    const Tap *y = taps + ys.first, *x = taps + xs.first + tap;
    if (reduce != Reduce::sample_max && channels >= planar_depth && ys.count <= 16) {
      int rows = ys.count;
#pragma unroll 1
      for (; rows >= 4; rows -= 4, y += 4) add_short_column<4>(total, planes, plane, y, *x);
      if (rows == 3) add_short_column<3>(total, planes, plane, y, *x);
      if (rows == 2) add_short_column<2>(total, planes, plane, y, *x);
      if (rows == 1) add_short_column<1>(total, planes, plane, y, *x);
      continue;
    }
    total.template add_column<1>(y, ys.count, x, [&](int pixel) {
      PlanarPixel<T> read{};
#pragma unroll
      for (int i = 0; i < planar_depth; ++i) {
        if (i < channels) read.values[i] = read_only(advanced(planes + pixel, i, plane));
      }
      return read;
    });
  }
  return total;
}

// A row of bins takes `row_slots` places, which may be more than its columns.
template <Reduce reduce, class T, class Geometry>
__global__ __launch_bounds__(box_threads, 4) void pool_planar(const PoolJob<Geometry> job,
                                                              const BoxTasks tasks, int row_slots) {
  const PoolProblem& p = job.problem;
  const Overlap overlap;
  const int64_t live = job.live_rows();
  tasks.for_each(p, job.geometry.shape.bins[axis_y], [&](auto... task) {
    const BoxPlan plan(job, job.template geometry_for<reduce>(), tasks, live, task...);
    if (plan.is_refused) return plan.write_nan(p, job.geometry.shape.bin_count());
    const int plane = static_cast<int>(p.map_pixels()), sharer = threadIdx.x % planar_sharers;
    const T* image =
        static_cast<const T*>(p.x) + (plan.image * p.channels + plan.first_channel) * plane;
    const unsigned plane_bytes = plane * sizeof(T);
    T* stage = dynamic_shared<T>(tasks.plan_bytes);
    const int slots = plan.rows * row_slots, bins = plan.rows * plan.columns;
    // Whole warps stay in the loops, for the shuffles.
    for (int slot = threadIdx.x / planar_sharers;
         slot < round_up(slots, warp_size / planar_sharers); slot += blockDim.x / planar_sharers) {
      const int row = slot / row_slots, column = slot % row_slots;
      const bool is_bin = slot < slots && column < plan.columns;
      const TapList ys = is_bin ? plan.ys[row] : TapList{},
                    xs = is_bin && ys.count > 0 ? plan.xs[column] : TapList{};
      T* staged = stage + 2 * sharer * bins + row * plan.columns + column;
#pragma unroll 1
      for (int first = 0; first < plan.channels;
           first += planar_depth, staged += planar_depth * bins) {
        auto total =
            pool_share<reduce>(advanced(image, first, plane_bytes), plane_bytes,
                               plan.channels - first, plan.taps, ys, xs, job.geometry.shape.lowest);
        fold<reduce, 8>(total.values, 2);
        fold<reduce, 4>(total.values, 1);
        if (is_bin) {
          staged[0] = T(total[0]);
          staged[bins] = T(total[1]);
        }
      }
    }
    plan.unstage(p, job.geometry.shape.bin_count(), stage);
  });
}

template <Reduce reduce, class T, class Geometry>
void launch_planar(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const int columns = job.geometry.shape.bins[axis_x];
  // A warp that keeps to one row of bins touches fewer cache lines, which is worth a few idle
  // slots.
  const int row_slots = columns % 8 >= 6 ? static_cast<int>(round_up(columns, 8)) : columns;
  int channels = static_cast<int>(std::min<int64_t>(96, round_up(p.depth, planar_depth)));
  int rows = job.geometry.shape.bins[axis_y];
  const auto stage_bytes = [&] { return int64_t{channels} * rows * columns * int64_t{sizeof(T)}; };
  const auto halve_channels = [&] {
    channels = static_cast<int>(round_up(channels / 2, planar_depth));
  };
  while (stage_bytes() > stage_budget && (channels > planar_depth || rows > 1)) {
    if (channels > planar_depth) {
      halve_channels();
    } else {
      rows = (rows + 1) / 2;
    }
  }
  while (channels > planar_depth &&
         p.boxes * ceil_div(p.depth, channels) < 8 * stream.multiprocessors())
    halve_channels();
  const int64_t warps = ceil_div(rows * row_slots * planar_sharers, warp_size);
  const auto threads =
      static_cast<int>(warp_size * ceil_div(warps, ceil_div(warps, box_threads / warp_size)));
  const BoxTasks tasks(job, channels, rows);
  launch(pool_planar<reduce, T, Geometry>, stream, tasks.grid(job, threads, stage_bytes()), job,
         tasks, row_slots);
}

}  // namespace roikit::cuda
