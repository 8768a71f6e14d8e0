// Pools channels-last input box by box. A thread takes 16 bytes of channels of one bin at a time.
#pragma once

#include "nodes/pooling/cuda/plan.cuh"

namespace roikit::cuda {

// Has all its loads in flight at once, since their latency is what limits this kernel.
template <int rows, int columns, class T, int N, class BinTotal>
__device__ void add_patch(BinTotal& total, const T* source, unsigned stride, const Tap* y,
                          const Tap* x) {
  Pack<T, N> pixels[rows * columns];
#pragma unroll
  for (int i = 0; i < rows * columns; ++i) {
    pixels[i] =
        Pack<T, N>::read(advanced(source, y[i / columns].index + x[i % columns].index, stride));
  }
#pragma unroll
  for (int i = 0; i < rows * columns; ++i)
    total.add(y[i / columns].weight * x[i % columns].weight, pixels[i]);
}

template <int columns, class T, int N, class BinTotal>
__device__ void add_strip(BinTotal& total, const T* source, unsigned stride, const Tap* y, int rows,
                          const Tap* x) {
  constexpr int step = columns == 4 ? 2 : 3;
#pragma unroll 1
  for (; rows >= step; rows -= step, y += step)
    add_patch<step, columns, T, N>(total, source, stride, y, x);
  if (step > 2 && rows == 2) add_patch<2, columns, T, N>(total, source, stride, y, x);
  if (rows == 1) add_patch<1, columns, T, N>(total, source, stride, y, x);
}

template <Reduce reduce, class T, int N>
__device__ Total<reduce, N> pool_bin(const T* source, unsigned stride, const Tap* taps, TapList ys,
                                     TapList xs, float lowest) {
  Total<reduce, N> total(ys.count > 0 && xs.count > 0, lowest);
  const Tap *y = taps + ys.first, *x = taps + xs.first;
  if constexpr (N > 1 && reduce != Reduce::sample_max) {
    if (ys.count <= 16 && xs.count <= 16) {
#pragma unroll 1
      for (int left = xs.count; left > 0; left -= 4, x += 4) {
        if (left >= 4)
          add_strip<4, T, N>(total, source, stride, y, ys.count, x);
        else if (left == 3)
          add_strip<3, T, N>(total, source, stride, y, ys.count, x);
        else if (left == 2)
          add_strip<2, T, N>(total, source, stride, y, ys.count, x);
        else
          add_strip<1, T, N>(total, source, stride, y, ys.count, x);
      }
      return total;
    }
  }
  if (ys.count == 0) return total;
#pragma unroll 1
  for (int column = 0; column < xs.count; column += total.step) {
    total.template add_column<N == 1 ? 4 : 1>(y, ys.count, x + column, [&](int pixel) {
      return Pack<T, N>::read(advanced(source, pixel, stride));
    });
  }
  return total;
}

// A block's threads are packs of channels by columns by rows.
template <Reduce reduce, class T, int N, class Geometry>
__global__ __launch_bounds__(box_threads, 4) void pool_channels_last(const PoolJob<Geometry> job,
                                                                     const BoxTasks tasks) {
  const PoolProblem& p = job.problem;
  const Overlap overlap;
  const int64_t live = job.live_rows();
  tasks.for_each(p, job.geometry.shape.bins[axis_y], [&](auto... task) {
    const BoxPlan plan(job, job.template geometry_for<reduce>(), tasks, live, task...);
    if (plan.is_refused) return plan.write_nan(p, job.geometry.shape.bin_count());
    const int channels = static_cast<int>(p.channels), channel = threadIdx.x * N;
    const int bins = plan.rows * plan.columns, all_bins = job.geometry.shape.bin_count();
    const unsigned stride = channels * sizeof(T);
    const T* source = static_cast<const T*>(p.x) + plan.image * p.map_pixels() * channels +
                      plan.first_channel + channel;
    T* target = static_cast<T*>(p.y) + (plan.row * all_bins + plan.first_bin) * channels +
                plan.first_channel + channel;
    T* stage = dynamic_shared<T>(tasks.plan_bytes);
    const int own_columns = channel < plan.channels ? plan.columns : 0;
    for (int column = threadIdx.y; column < own_columns; column += blockDim.y) {
      const TapList xs = plan.xs[column];
      for (int row = threadIdx.z; row < plan.rows; row += blockDim.z) {
        const auto total = pool_bin<reduce, T, N>(source, stride, plan.taps, plan.ys[row], xs,
                                                  job.geometry.shape.lowest);
        const int bin = row * plan.columns + column;
        if (p.out_layout == Layout::nspc) {
          Pack<T, N>::of(total.values).store(advanced(target, bin, stride));
        } else {
#pragma unroll
          for (int i = 0; i < N; ++i) stage[(channel + i) * bins + bin] = T(total[i]);
        }
      }
    }
    if (p.out_layout != Layout::nspc) plan.unstage(p, all_bins, stage);
  });
}

template <Reduce reduce, class T, int N, class Geometry>
void launch_channels_last(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const int columns = job.geometry.shape.bins[axis_x], all_rows = job.geometry.shape.bins[axis_y];
  int lanes = warp_size;
  while (lanes > 1 && lanes / 2 * N >= p.depth) lanes /= 2;
  int rows = all_rows;
  const auto stage_bytes = [&] {
    return p.out_layout == Layout::nspc ? 0
                                        : int64_t{lanes} * N * rows * columns * int64_t{sizeof(T)};
  };
  while (stage_bytes() > stage_budget && (rows > 1 || lanes > 1)) {
    if (lanes > 4 || rows == 1) {
      lanes /= 2;
    } else {
      rows = (rows + 1) / 2;
    }
  }
  // Few boxes are cut into runs of rows, to fill the device.
  const int64_t wanted = 12 * int64_t{stream.multiprocessors()};
  if (p.out_layout == Layout::ncsp && !job.bins_are_alike() && lanes > 16 &&
      p.boxes * ceil_div(p.depth, lanes * N) < wanted)
    lanes = 16;
  const int64_t whole = p.boxes * ceil_div(p.depth, lanes * N);
  const int64_t runs = 2 * whole > wanted && job.bins_are_alike() ? 1 : ceil_div(wanted, whole);
  rows = std::min(rows, static_cast<int>(ceil_div(all_rows, runs)));
  const int bins = box_threads / lanes;
  const auto across = static_cast<int>(ceil_div(columns, ceil_div(columns, bins)));
  const dim3 threads(lanes, across, std::min({bins / across, rows, 64}));
  const BoxTasks tasks(job, lanes * N, rows);
  launch(pool_channels_last<reduce, T, N, Geometry>, stream,
         tasks.grid(job, threads, stage_bytes()), job, tasks);
}

}  // namespace roikit::cuda
