// RoiAlignRotated's CUDA kernel. A thread takes one bin of a few channels of its block's box.
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256, depth = 8, items_a_block = 1024;
// Samples that are summed in f32, which keeps their error under 10^-5. Runs are summed in f64.
constexpr int longest_run = 64;

__global__ void pool_rotated(const PoolJob<RotatedGeometry> job, int64_t parts) {
  const PoolProblem& p = job.problem;
  const int64_t live = job.live_rows(), runs = ceil_div(p.channels, depth);
  const int bins = job.geometry.shape.bin_count();
  const Strides in = Strides::of(p.layout, p.channels, p.map_pixels()),
                out = Strides::of(p.out_layout, p.channels, bins);
  __shared__ RotatedFrame frame;
  __shared__ int64_t image;
  for_blocks(p.boxes * parts, [&](int64_t task) {
    const int64_t row = task / parts, first = task % parts * items_a_block;
    if (threadIdx.x == 0) {
      image = job.image_of(p.box(row), live);
      frame = job.geometry.frame(p.box(row));
    }
    __syncthreads();
    for (int64_t item = first + threadIdx.x; item < min(first + items_a_block, runs * bins);
         item += threads) {
      // A thread's channels lie `runs` apart, so that neighbours read neighbouring channels.
      const bool planar = p.layout == Layout::ncsp;
      const auto bin = static_cast<int>(planar ? item % bins : item / runs);
      const int64_t channel = planar ? item / bins : item % runs;
      float sums[depth] = {};
      double totals[depth] = {};
      int in_run = 0;
      const auto end_run = [&] {
#pragma unroll
        for (int k = 0; k < depth; ++k) {
          totals[k] += sums[k];
          sums[k] = 0;
        }
        in_run = 0;
      };
      if (image >= 0) {
        job.geometry.for_samples(
            frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
              for_corners(y, x, share, p.pixels[axis_x], [&](int pixel, float weight) {
                const auto add = [&](auto element) {
                  const auto* source =
                      static_cast<const decltype(element)*>(p.x) + in.at(image, channel, pixel);
#pragma unroll
                  for (int k = 0; k < depth; ++k) {
                    if (channel + k * runs < p.channels)
                      sums[k] = fmaf(
                          weight, static_cast<float>(__ldg(source + k * runs * in.block)), sums[k]);
                  }
                };
                with_type(p.type, add);
              });
              if (++in_run == longest_run) end_run();
            });
      } else {
        for (float& sum : sums) sum = job.unpooled(row, live);
      }
      end_run();
#pragma unroll
      for (int k = 0; k < depth; ++k) {
        if (channel + k * runs < p.channels)
          store_real(p.y, p.type, out.at(row, channel + k * runs, bin),
                     static_cast<float>(totals[k]));
      }
    }
  });
}

void launch_rotated(const Stream& stream, const PoolJob<RotatedGeometry>& job) {
  const int64_t parts = ceil_div(
      ceil_div(job.problem.channels, depth) * job.geometry.shape.bin_count(), items_a_block);
  launch(pool_rotated, stream, {job.problem.boxes * parts, threads, 0, job.most_blocks()}, job,
         parts);
}

}  // namespace
}  // namespace cuda

template <>
std::unique_ptr<Kernel> make_cuda_pool(const RotatedGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  return std::make_unique<cuda::CudaPool<RotatedGeometry>>(geometry, signature, label,
                                                           cuda::launch_rotated);
}

}  // namespace roikit
