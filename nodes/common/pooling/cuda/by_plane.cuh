// Position-sensitive pooling, in which a channel serves one bin of every box. A block holds the
// planes of a few channels in shared memory, and all boxes of that image read them there.
#pragma once

#include "nodes/common/pooling/cuda/by_element.cuh"

namespace roikit::cuda {

constexpr int by_plane_threads = 512;

template <class T>
__device__ void load_planes(const PoolProblem& p, int64_t image, int first, int channels, int lanes,
                            float* planes) {
  const Strides in = Strides::of(p.layout, p.channels, p.map_pixels());
  const T* source = static_cast<const T*>(p.x) + in.at(image, first, 0);
  const int pixels = static_cast<int>(p.map_pixels());
  if (p.layout == Layout::ncsp) {
#pragma unroll 8
    for (int i = threadIdx.x; i < channels * pixels; i += blockDim.x)
      planes[i] = static_cast<float>(__ldg(source + i));
    return;
  }
  const int channel = threadIdx.x % lanes;
  if (channel >= channels) return;
#pragma unroll 8
  for (int pixel = threadIdx.x / lanes; pixel < pixels; pixel += blockDim.x / lanes) {
    planes[channel * pixels + pixel] =
        static_cast<float>(__ldg(source + pixel * in.pixel + channel));
  }
}

// A task is `lanes` channels of one image.
template <class T, class Geometry>
__global__ __launch_bounds__(by_plane_threads, 3) void pool_by_plane(const PoolJob<Geometry> job,
                                                                     int lanes, int runs) {
  const PoolProblem& p = job.problem;
  const PoolShape& shape = job.geometry.shape;
  const int64_t live = job.live_rows();
  const int bins = shape.bin_count(), pixels = static_cast<int>(p.map_pixels());
  const Strides out = Strides::of(p.out_layout, p.depth, bins);
  for_blocks(p.batch * runs, [&](int64_t task) {
    const int64_t image = task / runs;
    const int first = static_cast<int>(task % runs) * lanes, lane = threadIdx.x % lanes;
    const int channels = min(lanes, static_cast<int>(p.depth) * bins - first);
    float* planes = dynamic_shared<float>();
    load_planes<T>(p, image, first, channels, lanes, planes);

    const int d = (first + lane) / bins, bin = (first + lane) % bins;
    const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]},
                 d / (static_cast<int>(p.depth) / p.classes)};
    const float* plane = planes + lane * pixels;
    T* target = static_cast<T*>(p.y) + out.at(0, d, bin);
    __shared__ int found;
    __shared__ int rows[by_plane_threads];  // ~row for a box of no image, which image 0 zeroes
    for (int64_t start = 0; start < p.boxes; start += blockDim.x) {
      if (start > 0) __syncthreads();
      if (threadIdx.x == 0) found = 0;
      __syncthreads();
      if (const int64_t row = start + threadIdx.x; row < p.boxes) {
        const int64_t own = job.image_of(p.box(row), live);
        if (max(own, int64_t{0}) == image)
          rows[atomicAdd(&found, 1)] = static_cast<int>(own < 0 ? ~row : row);
      }
      __syncthreads();
      for (int i = threadIdx.x / lanes; i < found && lane < channels; i += blockDim.x / lanes) {
        const int row = rows[i];
        const float value = row < 0 ? 0
                                    : pool_element<Reduce::sum>(
                                          job.geometry, p.box(row), at,
                                          [&](int pixel, int /*cell*/) { return plane[pixel]; });
        target[(row < 0 ? ~row : row) * out.image] = T(value);
      }
    }
  });
}

/// Returns false where loading whole planes would not pay, or they do not fit.
template <class T, class Geometry>
bool launch_by_plane(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const int64_t plane_bytes = p.map_pixels() * int64_t{sizeof(float)};
  const int budget = std::min(knob("BUDGET", 72) << 10, stream.shared_bytes() - 4096);
  if (p.batch == 0 || plane_bytes > budget || p.boxes * 128 < p.batch * p.map_pixels() ||
      knob("ELEM", 0))
    return false;
  int lanes = warp_size;
  while (lanes * plane_bytes > budget) lanes /= 2;
  const auto runs = static_cast<int>(ceil_div(p.depth * job.geometry.shape.bin_count(), lanes));
  launch(pool_by_plane<T, Geometry>, stream,
         {p.batch * runs, knob("THREADS", by_plane_threads), static_cast<int>(lanes * plane_bytes),
          job.most_blocks()},
         job, lanes, runs);
  return true;
}

}  // namespace roikit::cuda
