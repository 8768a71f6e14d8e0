// Pools channels-last input box by box. A thread takes 16 bytes of channels of one bin at a time.
#pragma once

#include "nodes/common/pooling/cuda/plan.cuh"

namespace roikit::cuda {

// Has the loads of a whole row of the bin in flight at once.
template <int columns, class T, int N, class BinTotal>
__device__ void add_narrow_bin(BinTotal& total, const T* source, int channels, const Tap* y,
                               int rows, const Tap* x) {
  const T* column[columns];
  float weight[columns];
#pragma unroll
  for (int k = 0; k < columns; ++k) {
    column[k] = source + int64_t{x[k].index} * channels;
    weight[k] = x[k].weight;
  }
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
    const Tap tap = y[row];
    Pack<T, N> pixels[columns];
#pragma unroll
    for (int k = 0; k < columns; ++k)
      pixels[k] = Pack<T, N>::read(column[k] + int64_t{tap.index} * channels);
#pragma unroll
    for (int k = 0; k < columns; ++k) total.add(tap.weight * weight[k], pixels[k]);
  }
}

template <Reduce reduce, class T, int N>
__device__ Total<reduce, N> pool_bin(const T* source, int channels, const Tap* taps, TapList ys,
                                     TapList xs) {
  Total<reduce, N> total(ys.count > 0 && xs.count > 0);
  const Tap *y = taps + ys.first, *x = taps + xs.first;
  if constexpr (N > 1 && reduce != Reduce::sample_max) {
    if (ys.count <= 16 && xs.count <= 16) {
      for (int left = xs.count; left > 0; left -= 4, x += 4) {
        if (left >= 4) add_narrow_bin<4, T, N>(total, source, channels, y, ys.count, x);
        if (left == 3) add_narrow_bin<3, T, N>(total, source, channels, y, ys.count, x);
        if (left == 2) add_narrow_bin<2, T, N>(total, source, channels, y, ys.count, x);
        if (left == 1) add_narrow_bin<1, T, N>(total, source, channels, y, ys.count, x);
      }
      return total;
    }
  }
  for (int column = 0; column < xs.count && ys.count > 0; column += total.step) {
    total.template add_column<N == 1 ? 4 : 1>(y, ys.count, x + column, [&](int pixel) {
      return Pack<T, N>::read(source + int64_t{pixel} * channels);
    });
  }
  return total;
}

constexpr int channels_last_threads = 256;

// `lanes` threads share a bin.
template <Reduce reduce, class T, int N, class Geometry>
__global__ __launch_bounds__(channels_last_threads,
                             4) void pool_channels_last(const PoolJob<Geometry> job,
                                                        const BoxTasks tasks, int lanes) {
  const PoolProblem& p = job.problem;
  const int64_t live = job.live_rows();
  for_blocks(tasks.count(p.boxes), [&](int64_t task) {
    const BoxPlan plan(job, tasks, task, live);
    const int channels = static_cast<int>(p.channels), channel = threadIdx.x % lanes * N;
    const int bins = plan.rows * plan.columns, all_bins = job.geometry.shape.bin_count();
    const T* source = static_cast<const T*>(p.x) + plan.image * p.map_pixels() * channels +
                      plan.first_channel + channel;
    T* target = static_cast<T*>(p.y) + (plan.row * all_bins + plan.first_bin) * channels +
                plan.first_channel + channel;
    T* stage = dynamic_shared<T>(tasks.plan_bytes);
    const int first = threadIdx.x / lanes, step = blockDim.x / lanes;
    const int row_step = step / plan.columns, column_step = step % plan.columns;
    int row = first / plan.columns, column = first % plan.columns;
    for (int bin = first; bin < bins && channel < plan.channels; bin += step) {
      const auto total =
          pool_bin<reduce, T, N>(source, channels, plan.taps, plan.ys[row], plan.xs[column]);
      if (p.out_layout == Layout::nspc) {
        Pack<T, N>::of(total.values).store(target + int64_t{bin} * channels);
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i) stage[(channel + i) * bins + bin] = T(total[i]);
      }
      row += row_step;
      column += column_step;
      if (column >= plan.columns) column -= plan.columns, ++row;
    }
    if (p.out_layout != Layout::nspc) plan.unstage(p, all_bins, stage);
  });
}

template <Reduce reduce, class T, int N, class Geometry>
void launch_channels_last(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const int columns = job.geometry.shape.bins[axis_x], all_rows = job.geometry.shape.bins[axis_y];
  int lanes = knob("LANES", 32);
  while (lanes > 1 && lanes / 2 * N >= p.depth) lanes /= 2;
  int rows = all_rows;
  const auto stage_bytes = [&] {
    return p.out_layout == Layout::nspc ? 0
                                        : int64_t{lanes} * N * rows * columns * int64_t{sizeof(T)};
  };
  while (stage_bytes() > stage_budget && (lanes > 4 || rows > 1 || lanes > 1)) {
    lanes > 4 || rows == 1 ? lanes /= 2 : rows = (rows + 1) / 2;
  }
  // Few boxes are cut into runs of rows, to fill the device.
  const int64_t wanted = knob("FILL", 8) * int64_t{stream.multiprocessors()};
  const int64_t runs = ceil_div(wanted, p.boxes * ceil_div(p.depth, lanes * N));
  rows = std::min(rows, static_cast<int>(ceil_div(all_rows, runs)));
  // Whole rows of bins at a time, if they fit, so that a thread stays in its column.
  int bins = std::min(knob("THREADS", channels_last_threads) / lanes, rows * columns);
  if (bins > columns) bins -= bins % columns;
  if (bins < columns) bins = static_cast<int>(ceil_div(columns, ceil_div(columns, bins)));
  const BoxTasks tasks(job, lanes * N, rows);
  launch(pool_channels_last<reduce, T, N, Geometry>, stream,
         {tasks.count(p.boxes), bins * lanes, tasks.plan_bytes + static_cast<int>(stage_bytes()),
          job.most_blocks()},
         job, tasks, lanes);
}

}  // namespace roikit::cuda
