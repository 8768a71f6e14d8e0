// PsRoiPool's CUDA kernels.
#include "nodes/pooling/cuda/by_samples.cuh"
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/ps_roi_pool/geometry.hpp"

namespace roikit {
namespace cuda {
namespace {

// Few enough that a call of a hundred boxes still fills the GPU.
constexpr int channels_a_thread = 4, cell_threads = 128;
// The sum over more would need more than f32.
constexpr int most_cells = 64;

// The bilinear mode, where by_samples.cuh does not serve it. A thread takes one bin of a few output
// channels, which share its geometry. Neighbouring threads read neighbouring bins in planes, and
// else neighbouring channels.
template <class T>
__global__ void pool_cells(const __grid_constant__ PoolJob<PsRoiPoolGeometry> job, int runs) {
  const PoolProblem& p = job.problem;
  const PoolShape& shape = job.geometry.shape;
  const int64_t live = job.live_rows();
  const int bins = shape.bin_count();
  const Strides in = Strides::of(p.layout, p.channels, p.map_pixels()),
                out = Strides::of(p.out_layout, p.depth, bins);
  for_threads(p.boxes * runs * bins, [&](int64_t item) {
    const int64_t row = item / (int64_t{runs} * bins), rest = item - row * runs * bins;
    const bool planar = p.layout == Layout::ncsp;
    const int inner = planar ? bins : runs;
    const auto outer = static_cast<int>(rest / inner),
               within = static_cast<int>(rest - int64_t{outer} * inner);
    const int bin = planar ? within : outer, first = planar ? outer : within;
    const Box box = p.box(row);
    const int64_t image = job.image_of(box, live);
    float sums[channels_a_thread] = {};
    int64_t channels[channels_a_thread];
    // One past the last reads the last again, so that no load needs a test.
#pragma unroll
    for (int k = 0; k < channels_a_thread; ++k)
      channels[k] = in.at(image, min(int64_t{first + k * runs}, p.depth - 1), 0);

    const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]}};
    const float share = 1 / static_cast<float>(shape.group_count());
    const int cell_rows = image < 0 ? 0 : shape.groups[axis_y];
    for (int cell_y = 0; cell_y < cell_rows; ++cell_y) {
      const AxisSample y = job.geometry.sample(box, at, axis_y, cell_y);
      for (int cell_x = 0; cell_x < shape.groups[axis_x]; ++cell_x) {
        const AxisSample x = job.geometry.sample(box, at, axis_x, cell_x);
        if (!y.inside || !x.inside) continue;
        const T* cell = static_cast<const T*>(p.x) +
                        in.channel((cell_y * shape.groups[axis_x] + cell_x) * p.depth);
        for_corners(y, x, share, p.pixels[axis_x], [&](int pixel, float weight) {
#pragma unroll
          for (int k = 0; k < channels_a_thread; ++k)
            sums[k] =
                fmaf(weight, static_cast<float>(read_only(cell + channels[k] + pixel * in.pixel)),
                     sums[k]);
        });
      }
    }
#pragma unroll
    for (int k = 0; k < channels_a_thread; ++k) {
      if (first + k * runs < p.depth)
        store_real(p.y, p.out_type, out.at(row, first + k * runs, bin),
                   image < 0 ? job.unpooled(row, live) : sums[k]);
    }
  });
}

struct CellSampler {
  static constexpr int in_flight = 3;  // cells are mostly three by three

  static int samples(const PsRoiPoolGeometry& geometry) { return geometry.shape.group_count(); }
  __device__ static SampleOf<float> sample(const PsRoiPoolGeometry& geometry, const Box& box,
                                           int bin, int cell) {
    const int columns = geometry.shape.bins[axis_x], cells = geometry.shape.groups[axis_x];
    const Bin at{{bin / columns, bin % columns}};
    return {geometry.sample(box, at, axis_y, cell / cells),
            geometry.sample(box, at, axis_x, cell % cells)};
  }
};

void launch_ps_roi_pool(const Stream& stream, const PoolJob<PsRoiPoolGeometry>& job) {
  const PoolShape& shape = job.geometry.shape;
  if (shape.is_window ? launch_by_plane(stream, job) : launch_by_samples<CellSampler>(stream, job))
    return;
  if (shape.is_window || shape.group_count() > most_cells)
    return launch_by_element<Reduce::sum>(stream, job);
  const auto runs = static_cast<int>(ceil_div(job.problem.depth, channels_a_thread));
  const Grid grid{.blocks = ceil_div(job.problem.boxes * runs * shape.bin_count(), cell_threads),
                  .threads = cell_threads,
                  .most_blocks = job.most_blocks()};
  with_type(job.problem.type,
            [&](auto element) { launch(pool_cells<decltype(element)>, stream, grid, job, runs); });
}

}  // namespace
}  // namespace cuda

template <>
std::unique_ptr<Kernel> make_cuda_pool(const PsRoiPoolGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  return std::make_unique<cuda::CudaPool<PsRoiPoolGeometry>>(geometry, signature, label,
                                                             cuda::launch_ps_roi_pool);
}

}  // namespace roikit
