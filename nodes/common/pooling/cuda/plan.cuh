// One box's taps in shared memory, and the tasks of the kernels that go box by box.
#pragma once

#include "nodes/common/pooling/cuda/reduce.cuh"

namespace roikit::cuda {

constexpr int stage_budget = 26 << 10;  ///< Bytes of pooled bins that a block holds.

struct alignas(8) TapList {
  int first, count;
};

/// A task is one box, a run of its channels and a run of its rows of bins. Boxes vary fastest, so
/// that the channels in use stay in the L2 cache.
struct BoxTasks {
  /// Each bin has room for so many taps. Those that have more share the rest of the plan.
  static constexpr int slot = 8;

  int channels, rows;  ///< In a task.
  int channel_runs, row_runs;
  int tap_capacity, plan_bytes;

  template <class Geometry>
  static int64_t taps_needed(const PoolJob<Geometry>& job) {
    int64_t taps = 0;
    for (const int axis : {axis_y, axis_x}) {
      taps += slot * job.geometry.shape.bins[axis] +
              job.geometry.max_taps(axis, job.problem.pixels[axis]);
    }
    return taps;
  }

  template <class Geometry>
  BoxTasks(const PoolJob<Geometry>& job, int task_channels, int task_rows)
      : channels(task_channels),
        rows(task_rows),
        channel_runs(static_cast<int>(ceil_div(job.problem.depth, channels))),
        row_runs(static_cast<int>(ceil_div(job.geometry.shape.bins[axis_y], rows))),
        tap_capacity(static_cast<int>(taps_needed(job))),
        plan_bytes(static_cast<int>(
            round_up(sizeof(Tap) * (tap_capacity + rows + job.geometry.shape.bins[axis_x]), 16))) {}

  __host__ __device__ int64_t count(int64_t boxes) const { return boxes * channel_runs * row_runs; }
};

/// A task, with its taps. A tap's index counts pixels.
struct BoxPlan {
  int64_t row, image;
  int first_channel, channels, first_bin, rows, columns;
  const TapList *ys, *xs;
  const Tap* taps;

  /// The whole block makes it together.
  template <class Geometry>
  __device__ BoxPlan(const PoolJob<Geometry>& job, const BoxTasks& tasks, int64_t task,
                     int64_t live) {
    const PoolProblem& p = job.problem;
    const int64_t box_runs = p.boxes * tasks.row_runs, channel_run = task / box_runs,
                  rest = task % box_runs;
    row = rest / tasks.row_runs;
    const int first_row = static_cast<int>(rest % tasks.row_runs) * tasks.rows;
    first_channel = static_cast<int>(channel_run) * tasks.channels;
    channels = min(tasks.channels, static_cast<int>(p.depth) - first_channel);
    rows = min(tasks.rows, job.geometry.shape.bins[axis_y] - first_row);
    columns = job.geometry.shape.bins[axis_x];
    first_bin = first_row * columns;

    __shared__ int used;
    __shared__ int shared_image;
    auto* lists = dynamic_shared<TapList>();
    auto* all_taps = reinterpret_cast<Tap*>(lists + rows + columns);
    if (threadIdx.x == 0) used = (rows + columns) * BoxTasks::slot;
    __syncthreads();
    for (int i = threadIdx.x; i < rows + columns; i += blockDim.x) {
      const Box box = p.box(row);
      const int64_t own_image = job.image_of(box, live);
      if (i == 0) shared_image = static_cast<int>(own_image);
      TapList list{i * BoxTasks::slot, 0};
      const bool is_x = i >= rows;
      const int at = is_x ? i - rows : first_row + i, step = is_x ? 1 : p.pixels[axis_x];
      for (int room = BoxTasks::slot; own_image >= 0;) {
        list.count = 0;
        taps_along(job.geometry, box, at, is_x, [&](int pixel, float weight, int /*cell*/ = 0) {
          if (list.count < room) all_taps[list.first + list.count] = {pixel * step, weight};
          ++list.count;
        });
        if (list.count <= room) break;
        room = list.count;
        list.first = atomicAdd(&used, room);
        if (list.first + room > tasks.tap_capacity) __trap();  // the geometry broke its own bound
      }
      lists[i] = list;
    }
    __syncthreads();
    image = max(shared_image, 0);
    ys = lists;
    xs = lists + rows;
    taps = all_taps;
  }

  /// Copies `stage`, which holds the task's bins channel by channel, to the output.
  template <class T>
  __device__ void unstage(const PoolProblem& p, int all_bins, const T* stage) const {
    __syncthreads();
    const Strides out = Strides::of(p.out_layout, p.depth, all_bins);
    T* y = static_cast<T*>(p.y) + out.at(row, first_channel, first_bin);
    const int bins = rows * columns, count = channels * bins;
    const bool planar = p.out_layout == Layout::ncsp;
    if (planar && bins == all_bins && count % full_pack<T> == 0 &&
        reinterpret_cast<std::uintptr_t>(y) % 16 == 0) {
      for (int i = threadIdx.x * full_pack<T>; i < count; i += blockDim.x * full_pack<T>) {
        Pack<T, full_pack<T>>::load(stage + i).store(y + i);
      }
      return;
    }
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int channel = planar ? i / bins : i % channels, bin = planar ? i % bins : i / channels;
      Pack<T, 1>::load(stage + channel * bins + bin)
          .store(y + channel * out.block + bin * out.pixel);
    }
  }

 private:
  // Hands the geometry its x axis as its y axis, so that both take one path through a warp.
  template <class Geometry, class Emit>
  static __device__ void taps_along(Geometry geometry, Box box, int at, bool is_x, Emit emit) {
    if (is_x) {
      geometry.shape.bins[axis_y] = geometry.shape.bins[axis_x];
      box.low[axis_y] = box.low[axis_x];
      box.high[axis_y] = box.high[axis_x];
      box.pixels[axis_y] = box.pixels[axis_x];
    }
    geometry.taps(box, Bin{{at, at}}, axis_y, emit);
  }
};

}  // namespace roikit::cuda
