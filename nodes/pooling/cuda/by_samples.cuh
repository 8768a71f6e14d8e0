// Pools channels-last input where a bin is the mean of a few samples that lie on no common grid.
// A block works out its box's samples once, in shared memory. A thread then takes 16 bytes of
// channels of one bin at a time, with the loads of several samples in flight.
//
// A *sampler* says where they lie:
//   static constexpr int in_flight;                // samples whose loads go together
//   static int samples(const Geometry&);           // of a bin; 0 if their number varies
//   static SampleOf<float> sample(const Geometry&, const Box&, int bin, int index);
// Where the shape has groups, sample i reads group i.
#pragma once

#include "nodes/pooling/cuda/plan.cuh"

namespace roikit::cuda {

constexpr int corners = 4;
constexpr int no_pixel = -1;

struct SampleTasks {
  int samples, slots;  ///< Of a bin. Its slots are its samples, rounded up to whole flights.
  int bins, parts;     ///< In a task, and the tasks of a box.

  __host__ __device__ int plan_bytes() const {
    return bins * slots * corners * static_cast<int>(sizeof(Tap));
  }
};

// A tap's index counts packs from the image's first.
template <class Sampler, int N, class Geometry>
__device__ void plan_samples(const PoolJob<Geometry>& job, const SampleTasks& tasks, const Box& box,
                             bool has_image, int first_bin, int bins, Tap* taps) {
  const PoolProblem& p = job.problem;
  const int pixel_step = static_cast<int>(p.channels / N),
            group_step =
                job.geometry.shape.grouping == Grouping::none ? 0 : static_cast<int>(p.depth / N);
  for (int i = thread_rank(); i < bins * tasks.slots; i += block_threads()) {
    const int index = i % tasks.slots;
    SampleOf<float> one{};
    if (has_image && index < tasks.samples)
      one = Sampler::sample(job.geometry, box, first_bin + i / tasks.slots, index);
    Tap* out = taps + i * corners;
    for_corners(one.y, one.x, divided(1.F, tasks.samples), p.pixels[axis_x],
                [&](int pixel, float weight) {
                  *out++ = one.y.inside && one.x.inside
                               ? Tap{pixel * pixel_step + index * group_step, weight}
                               : Tap{no_pixel, 0};
                });
  }
}

template <int flight, class T, int N>
__device__ Total<Reduce::sum, N> sum_of_taps(const T* source, const Tap* taps, int count) {
  Total<Reduce::sum, N> total;
#pragma unroll 1
  for (const Tap* const end = taps + count; taps != end; taps += flight) {
    Pack<T, N> pixels[flight] = {};
#pragma unroll
    for (int i = 0; i < flight; ++i) {
      if (taps[i].index != no_pixel)
        pixels[i] = Pack<T, N>::read(advanced(source, taps[i].index, N * sizeof(T)));
    }
#pragma unroll
    for (int i = 0; i < flight; ++i) total.add(taps[i].weight, pixels[i]);
  }
  return total;
}

// A block's threads are packs of channels by bins.
template <class Sampler, class T, class Geometry>
__global__ __launch_bounds__(box_threads,
                             4) void pool_by_samples(const __grid_constant__ PoolJob<Geometry> job,
                                                     const SampleTasks tasks) {
  constexpr int N = full_pack<T>;
  const PoolProblem& p = job.problem;
  const int64_t live = job.live_rows();
  const int all_bins = job.geometry.shape.bin_count(), depth = static_cast<int>(p.depth);
  const int first_channel = blockIdx.y * blockDim.x * N, channel = threadIdx.x * N;
  const int channels = min(static_cast<int>(blockDim.x) * N, depth - first_channel);
  for_blocks(static_cast<unsigned>(p.boxes) * tasks.parts, [&](unsigned task) {
    const int64_t row = task / tasks.parts;
    const int first_bin = task % tasks.parts * tasks.bins,
              bins = min(tasks.bins, all_bins - first_bin);
    const Box box = p.box(row);
    const int64_t image = job.image_of(box, live);
    Tap* const taps = dynamic_shared<Tap>();
    plan_samples<Sampler, N>(job, tasks, box, image >= 0, first_bin, bins, taps);
    __syncthreads();

    const T* source = static_cast<const T*>(p.x) +
                      max(image, int64_t{0}) * p.map_pixels() * p.channels + first_channel +
                      channel;
    T* const y = static_cast<T*>(p.y) + row * all_bins * depth;
    T* const stage = dynamic_shared<T>(tasks.plan_bytes());
    const int taps_a_bin = tasks.slots * corners;
    for (int bin = threadIdx.y; bin < (channel < channels ? bins : 0); bin += blockDim.y) {
      auto total = sum_of_taps<Sampler::in_flight * corners, T, N>(source, taps + bin * taps_a_bin,
                                                                   taps_a_bin);
      if (image < 0) {
        for (float& value : total.values) value = job.unpooled(row, live);
      }
      if (p.out_layout == Layout::nspc) {
        Pack<T, N>::of(total.values)
            .store(y + int64_t{first_bin + bin} * depth + first_channel + channel);
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i) stage[(channel + i) * bins + bin] = T(total[i]);
      }
    }
    if (p.out_layout == Layout::nspc) return;
    __syncthreads();
    for (int i = thread_rank(); i < channels * bins; i += block_threads())
      Pack<T, 1>::load(stage + i).store(y + int64_t{first_channel + i / bins} * all_bins +
                                        first_bin + i % bins);
  });
}

/// Returns false where the call does not suit that kernel.
template <class Sampler, class Geometry>
bool launch_by_samples(const Stream& stream, const PoolJob<Geometry>& job) {
  constexpr int most_samples = 64;  // the sum of more would need more than f32
  constexpr int plan_budget = 12 << 10;
  constexpr int64_t blocks_a_multiprocessor = 4;  // as the kernel is bounded
  const PoolProblem& p = job.problem;
  const int samples = Sampler::samples(job.geometry), all_bins = job.geometry.shape.bin_count();
  const auto size = static_cast<int>(size_of(p.type));
  const int64_t packs = p.depth * size / 16;
  if (p.layout != Layout::nspc || p.out_type != p.type || samples == 0 || samples > most_samples ||
      p.depth * size % 16 != 0 || !is_pack_aligned(p.x) || !is_pack_aligned(p.y) ||
      p.depth >= 1 << 16 || p.map_pixels() * p.channels > INT32_MAX ||
      p.boxes * all_bins > INT32_MAX)
    return false;
  const int layers = static_cast<int>(ceil_div(packs, warp_size)),
            lanes = static_cast<int>(ceil_div(packs, layers));
  const auto slots = static_cast<int>(round_up(samples, Sampler::in_flight));
  const int stage_bytes_a_bin = p.out_layout == Layout::nspc ? 0 : lanes * 16;
  // Few boxes are cut into runs of bins, to fill the device.
  const int64_t parts =
      std::max({ceil_div(all_bins, plan_budget / (slots * corners * int{sizeof(Tap)})),
                ceil_div(int64_t{all_bins} * stage_bytes_a_bin, stage_budget - lanes * 16),
                ceil_div(blocks_a_multiprocessor * stream.multiprocessors(), p.boxes * layers)});
  const auto bins = static_cast<int>(ceil_div(all_bins, parts));
  const SampleTasks tasks{.samples = samples,
                          .slots = slots,
                          .bins = bins,
                          .parts = static_cast<int>(ceil_div(all_bins, bins))};
  const auto turns = ceil_div(bins, box_threads / lanes);
  const Grid grid{.blocks = p.boxes * tasks.parts,
                  .threads = dim3(lanes, static_cast<unsigned>(ceil_div(bins, turns))),
                  .shared_bytes = tasks.plan_bytes() + bins * stage_bytes_a_bin,
                  .most_blocks = job.most_blocks(),
                  .layers = layers};
  with_type(p.type, [&](auto element) {
    launch(pool_by_samples<Sampler, decltype(element), Geometry>, stream, grid, job, tasks);
  });
  return true;
}

}  // namespace roikit::cuda
