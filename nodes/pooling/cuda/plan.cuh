// One box's taps in shared memory, and the tasks of the kernels that go box by box.
#pragma once

#include "nodes/pooling/cuda/reduce.cuh"

namespace roikit::cuda {

/// Four such blocks leave each thread the 72 registers that hold its loads in flight.
constexpr int box_threads = 224;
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

  template <class Geometry>
  static bool fits(const PoolJob<Geometry>& job) {
    // The plan must fit in shared memory, strides in 32 bits, and the tasks in a grid.
    return taps_needed(job) <= 1 << 11 && job.problem.depth < 1 << 16 &&
           job.problem.map_pixels() < 1 << 30 &&
           job.problem.boxes * job.geometry.shape.bins[axis_y] <= 1 << 30;
  }

  __host__ __device__ unsigned in_a_layer(int64_t boxes) const {
    return static_cast<unsigned>(boxes) * row_runs;
  }

  /// Calls `body(box, first row, rows)` for this block's tasks.
  template <class Body>
  __device__ void for_each(const PoolProblem& problem, int all_rows, Body body) const {
    for_blocks(in_a_layer(problem.boxes), [&](unsigned task) {
      const unsigned box = row_runs == 1 ? task : task / row_runs;
      const int first = static_cast<int>(task - box * row_runs) * rows;
      if (problem.takes(box)) body(box, first, min(rows, all_rows - first));
    });
  }

  template <class Geometry>
  Grid grid(const PoolJob<Geometry>& job, dim3 threads, int64_t stage_bytes) const {
    return {.blocks = in_a_layer(job.problem.boxes),
            .threads = threads,
            .shared_bytes = plan_bytes + static_cast<int>(stage_bytes),
            .most_blocks = job.most_blocks(),
            .layers = channel_runs,
            .overlaps = job.is_independent};
  }
};

/// A task, with its taps. A tap's index counts pixels.
struct BoxPlan {
  int64_t row, image;
  int first_channel, channels, first_bin, rows, columns;
  const TapList *ys, *xs;
  const Tap* taps;
  bool is_refused;

  /// The whole block makes it together.
  template <class Geometry>
  __device__ BoxPlan(const PoolJob<Geometry>& job, const Geometry& geometry, const BoxTasks& tasks,
                     int64_t live, unsigned box_row, int first_row, int task_rows) {
    const PoolProblem& p = job.problem;
    row = box_row;
    first_channel = static_cast<int>(blockIdx.y) * tasks.channels;
    channels = min(tasks.channels, static_cast<int>(p.depth) - first_channel);
    rows = task_rows;
    columns = job.geometry.shape.bins[axis_x];
    first_bin = first_row * columns;

    __shared__ int used;
    constexpr int refused = -2;
    __shared__ int shared_image;
    auto* lists = dynamic_shared<TapList>();
    auto* all_taps = reinterpret_cast<Tap*>(lists + rows + columns);
    if (thread_rank() == 0) used = (rows + columns) * BoxTasks::slot;
    __syncthreads();
    for (int i = thread_rank(); i < rows + columns; i += block_threads()) {
      const Box box = p.box(row);
      const int64_t own_image = job.image_of(box, live);
      if (i == 0)
        shared_image =
            own_image < 0 && job.is_refused(row, live) ? refused : static_cast<int>(own_image);
      TapList list{i * BoxTasks::slot, 0};
      const bool is_x = i >= rows;
      const int at = is_x ? i - rows : first_row + i, step = is_x ? 1 : p.pixels[axis_x];
      const auto write_taps = [&](int room) {
        list.count = 0;
        taps_along(geometry, box, at, is_x, [&](int pixel, float weight, int /*cell*/ = 0) {
          if (list.count < room) all_taps[list.first + list.count] = {pixel * step, weight};
          ++list.count;
        });
      };
      // A bin that outgrows its slot is written again, elsewhere. The loop keeps one copy of the
      // code.
      int room = BoxTasks::slot;
      while (own_image >= 0) {
        write_taps(room);
        if (list.count <= room) break;
        room = list.count;
        list.first = atomicAdd(&used, room);
        if (list.first + room > tasks.tap_capacity) __trap();  // the geometry broke its own bound
      }
      lists[i] = list;
    }
    __syncthreads();
    image = max(shared_image, 0);
    is_refused = shared_image == refused;
    ys = lists;
    xs = lists + rows;
    taps = all_taps;
  }

  __device__ void write_nan(const PoolProblem& p, int all_bins) const {
    const Strides out = Strides::of(p.out_layout, p.depth, all_bins);
    for (int i = thread_rank(); i < channels * rows * columns; i += block_threads())
      store_real(p.y, p.type, out.at(row, first_channel + i % channels, first_bin + i / channels),
                 NAN);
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
      for (int i = thread_rank() * full_pack<T>; i < count; i += block_threads() * full_pack<T>) {
        Pack<T, full_pack<T>>::load(stage + i).store(y + i);
      }
      return;
    }
    for (int i = thread_rank(); i < count; i += block_threads()) {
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
