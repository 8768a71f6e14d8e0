// Position-sensitive pooling, in which a channel serves one bin of every box. A block holds the
// planes of a few channels in shared memory, and all boxes of that image read them there.
#pragma once

#include "nodes/pooling/cuda/by_element.cuh"
#include "nodes/pooling/cuda/planes.cuh"

namespace roikit::cuda {

constexpr int by_plane_threads = 384, by_plane_round = 320;

// Returns where in `buffer` the planes start. In f32 the copies are asynchronous, and the caller
// must wait for them.
template <class T>
__device__ const float* load_planes(const PoolProblem& p, int64_t image, int first, int channels,
                                    int lanes, float* buffer) {
  const Strides in = Strides::of(p.layout, p.channels, p.map_pixels());
  const int pixels = static_cast<int>(p.map_pixels());
  const bool planar = p.layout == Layout::ncsp;
  const int channel = planar ? 0 : threadIdx.x & (lanes - 1),
            step = planar ? blockDim.x : blockDim.x / lanes;
  const int count = planar ? channels * pixels : channel < channels ? pixels : 0;
  const T* source = static_cast<const T*>(p.x) + in.at(image, first + channel, 0);
  if constexpr (sizeof(T) == 4) {
    if (planar) {
      copy_run(buffer, source, count, threadIdx.x, step);
      return buffer + misalignment_of(source);
    }
  }
  const auto stride = static_cast<unsigned>(in.pixel * sizeof(T));
  float* target = buffer + channel * pixels;
  constexpr int batch = 16;
#pragma unroll 1
  for (int start = planar ? threadIdx.x : threadIdx.x / lanes; start < count;
       start += batch * step) {
    T values[batch];
#pragma unroll
    for (int k = 0, i = start; k < batch; ++k, i += step) {
      if constexpr (sizeof(T) == 4) {
        if (i < count) copy_element(target + i, advanced(source, i, stride));
      } else {
        values[k] = read_only(advanced(source, min(i, count - 1), stride));
      }
    }
#pragma unroll
    for (int k = 0, i = start; k < batch; ++k, i += step) {
      if (sizeof(T) == 2 && i < count) target[i] = static_cast<float>(values[k]);
    }
  }
  return buffer;
}

// A geometry whose bins here are plain windows needs no taps.
template <class Geometry>
__device__ float pool_plane(const PoolJob<Geometry>& job, const Box& box, const Bin& bin,
                            const float* plane) {
  if constexpr (requires { job.geometry.window(box, bin, axis_y); }) {
    const Window rows = job.geometry.window(box, bin, axis_y),
                 columns = job.geometry.window(box, bin, axis_x);
    const int width = length_of(columns), area = length_of(rows) * width;
    const float* line = plane + rows.low * box.pixels[axis_x] + columns.low;
    float sum = 0;
#pragma unroll 1
    for (int y = rows.low; y < rows.high; ++y, line += box.pixels[axis_x]) {
      float part = 0;
#pragma unroll 1
      for (int x = 0; x < width; x += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (x + i < width) part += line[x + i];
        }
      }
      sum += part;
    }
    return area == 0 ? 0 : __fdividef(sum, static_cast<float>(area));
  } else {
    return pool_element<Reduce::sum>(job.template geometry_for<Reduce::sum>(), box, bin,
                                     [=](int pixel, int /*cell*/) { return plane[pixel]; });
  }
}

// A task is `lanes` channels of one image.
template <class Geometry>
__global__ __launch_bounds__(by_plane_threads, 3) void pool_by_plane(const PoolJob<Geometry> job,
                                                                     int lanes, int runs) {
  const PoolProblem& p = job.problem;
  const PoolShape& shape = job.geometry.shape;
  const int64_t live = job.live_rows();
  const int bins = shape.bin_count(), pixels = static_cast<int>(p.map_pixels());
  const Strides out = Strides::of(p.out_layout, p.depth, bins);
  for_blocks(runs, [&](int run) {
    const int64_t image = blockIdx.y;
    const int first = run * lanes, lane = threadIdx.x & (lanes - 1);
    const int channels = min(lanes, static_cast<int>(p.depth) * bins - first);
    const float* planes = nullptr;
    with_type(p.type, [&](auto element) {
      planes =
          load_planes<decltype(element)>(p, image, first, channels, lanes, dynamic_shared<float>());
    });
    __pipeline_commit();
    const int d = (first + lane) / bins, bin = (first + lane) % bins;
    const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]},
                 d / (static_cast<int>(p.depth) / p.classes)};
    const float* plane = planes + lane * pixels;
    const auto size = static_cast<unsigned>(size_of(p.out_type)),
               row_bytes = static_cast<unsigned>(out.image) * size;
    char* target = static_cast<char*>(p.y) + out.at(0, d, bin) * size;
    __shared__ RoundOfBoxes<by_plane_round> round;
    for (int64_t start = 0; start < p.boxes; start += by_plane_round) {
      round.collect(job, live, start);
      __pipeline_wait_prior(0);
      __syncthreads();
      const int own_boxes = lane < channels ? round.count : 0;
      for (int i = threadIdx.x / lanes; i < own_boxes; i += blockDim.x / lanes) {
        const int row = round.rows[i];
        const float value =
            row < 0 ? job.unpooled(~row, live) : pool_plane(job, round.box(p, i), at, plane);
        store_real(advanced(target, row < 0 ? ~row : row, row_bytes), p.out_type, 0, value);
      }
    }
  });
}

/// Returns false where loading whole planes would not pay, or they do not fit.
template <class Geometry>
bool launch_by_plane(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  const int64_t plane_bytes = p.map_pixels() * int64_t{sizeof(float)};
  // Three such blocks fit on a multiprocessor of an H100.
  const int budget = std::min(68 << 10, stream.shared_bytes() - static_shared_bytes - spare_pack);
  if (plane_bytes > budget || !reads_much_of_the_map(p)) return false;
  int lanes = warp_size;
  while (lanes * plane_bytes > budget) lanes /= 2;
  const auto runs = static_cast<int>(ceil_div(p.depth * job.geometry.shape.bin_count(), lanes));
  const Grid grid{.blocks = runs,
                  .threads = by_plane_threads,
                  .shared_bytes = static_cast<int>(lanes * plane_bytes + spare_pack),
                  .most_blocks = job.most_blocks(),
                  .layers = static_cast<int>(p.batch)};
  launch(pool_by_plane<Geometry>, stream, grid, job, lanes, runs);
  return true;
}

}  // namespace roikit::cuda
