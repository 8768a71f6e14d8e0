// Position-sensitive pooling with taps, of planar input. A block takes one bin of a few output
// channels, and holds their planes in shared memory. Those channels share each box's taps, which
// take longer to work out than to use.
#pragma once

#include "nodes/pooling/cuda/by_element.cuh"
#include "nodes/pooling/cuda/planes.cuh"

namespace roikit::cuda {

constexpr int by_bin_threads = 320;  ///< Each plans one box of a round.
constexpr int by_bin_round = by_bin_threads;

/// One axis of one bin.
struct ShortTaps {
  static constexpr int room = 8;

  float weights[room];
  uint16_t pixels[room];  ///< A plane that fits in shared memory has fewer than 2^16.
  int count;              ///< It may be more than there is room for.
};

template <class T>
__device__ float sum_over(const ShortTaps& ys, const ShortTaps& xs, const T* plane) {
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < xs.count; first += 4) {
    float columns[4] = {};
    int at[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) at[i] = xs.pixels[min(first + i, xs.count - 1)];
#pragma unroll 1
    for (int y = 0; y < ys.count; ++y) {
      const T* const line = plane + ys.pixels[y];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        columns[i] = fmaf(ys.weights[y], static_cast<float>(line[at[i]]), columns[i]);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i < xs.count) sum = fmaf(xs.weights[first + i], columns[i], sum);
    }
  }
  return sum;
}

// A block's threads are channels by boxes. Bins vary fastest among the blocks, so that the results
// which share a sector of the output meet in the cache.
template <class T, class Geometry>
__global__ __launch_bounds__(by_bin_threads,
                             2) void pool_by_bin(const __grid_constant__ PoolJob<Geometry> job,
                                                 int plane_elements) {
  const PoolProblem& p = job.problem;
  const Geometry geometry = job.template geometry_for<Reduce::sum>();
  const int bins = geometry.shape.bin_count(), pixels = static_cast<int>(p.map_pixels());
  const int class_depth = static_cast<int>(p.depth) / p.classes,
            runs = static_cast<int>(ceil_div(class_depth, blockDim.x));
  const int bin = blockIdx.x % bins, run = blockIdx.x / bins;
  const Bin at{{bin / geometry.shape.bins[axis_x], bin % geometry.shape.bins[axis_x]}, run / runs};
  const int first = run % runs * blockDim.x,
            channels = min(static_cast<int>(blockDim.x), class_depth - first);
  const int first_d = at.of_class * class_depth + first;
  const auto source = [&](int lane) {
    return static_cast<const T*>(p.x) +
           (blockIdx.y * p.channels + int64_t{first_d + lane} * bins + bin) * pixels;
  };
  auto* const taps = dynamic_shared<ShortTaps>();
  T* const planes = dynamic_shared<T>(2 * by_bin_round * sizeof(ShortTaps));
  if (const int lane = thread_rank() / blockDim.y; lane < channels)
    copy_run(planes + lane * plane_elements, source(lane), pixels, thread_rank() % blockDim.y,
             blockDim.y);
  __pipeline_commit();

  const int64_t live = job.live_rows();
  const Strides out = Strides::of(p.out_layout, p.depth, bins);
  const T* const plane =
      planes + threadIdx.x * plane_elements + misalignment_of(source(threadIdx.x));
  T* const y = static_cast<T*>(p.y) + out.at(0, first_d + threadIdx.x, bin);
  __shared__ RoundOfBoxes<by_bin_round> round;
  for (int64_t start = 0; start < p.boxes; start += by_bin_round) {
    round.collect(job, live, start);
    __syncthreads();
    const auto plan = [&](int axis, int box) {
      if (box >= round.count || round.rows[box] < 0) return;
      ShortTaps& own = taps[2 * box + axis];
      int count = 0;
      for_taps<1>(geometry, round.box(p, box), at, axis, [&](const Tap* tap, int /*cell*/) {
        const int slot = min(count++, ShortTaps::room - 1);
        own.pixels[slot] = static_cast<uint16_t>(tap->index);
        own.weights[slot] = tap->weight;
      });
      own.count = count;
    };
    plan(axis_y, thread_rank());
    plan(axis_x, thread_rank());
    __pipeline_wait_prior(0);
    __syncthreads();
    for (int box = threadIdx.y; box < (threadIdx.x < channels ? round.count : 0);
         box += blockDim.y) {
      const int row = round.rows[box];
      const ShortTaps &ys = taps[2 * box + axis_y], &xs = taps[2 * box + axis_x];
      float value = 0;
      if (row < 0) {
        value = job.unpooled(~row, live);
      } else if (max(ys.count, xs.count) <= ShortTaps::room) {
        value = sum_over(ys, xs, plane);
      } else {
        value = pool_wide_bin<Reduce::sum>(
            geometry, round.box(p, box), at,
            [=](int pixel, int /*cell*/) { return static_cast<float>(plane[pixel]); });
      }
      y[(row < 0 ? ~row : row) * out.image] = T(value);
    }
  }
}

/// Returns false where loading whole planes would not pay, or they do not fit.
template <class Geometry>
bool launch_by_bin(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const auto size = static_cast<int64_t>(size_of(p.type));
  constexpr int64_t taps_bytes = 2 * by_bin_round * sizeof(ShortTaps), all_banks = 128;
  // Neighbouring planes start a pack further on in the banks.
  const int64_t plane_bytes = round_up(p.map_pixels() * size, all_banks) + spare_pack;
  // Two blocks share a multiprocessor, so that one pools while the other loads.
  const int64_t room = stream.shared_bytes() / 2 - static_shared_bytes - taps_bytes;
  if (p.layout != Layout::ncsp || p.out_type != p.type || plane_bytes > room ||
      !reads_much_of_the_map(p))
    return false;
  const int64_t class_depth = p.depth / p.classes;
  int lanes = warp_size;
  while (lanes * plane_bytes > room || lanes / 2 >= class_depth) lanes /= 2;
  const Grid grid{
      .blocks = job.geometry.shape.bin_count() * p.classes * ceil_div(class_depth, lanes),
      .threads = dim3(lanes, by_bin_threads / lanes),
      .shared_bytes = static_cast<int>(taps_bytes + lanes * plane_bytes),
      .layers = static_cast<int>(p.batch)};
  with_type(p.type, [&](auto element) {
    launch(pool_by_bin<decltype(element), Geometry>, stream, grid, job,
           static_cast<int>(plane_bytes / size));
  });
  return true;
}

}  // namespace roikit::cuda
