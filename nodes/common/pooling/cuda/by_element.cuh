// Pools one output element a thread, straight from the geometry. It serves any shape and layout.
#pragma once

#include "nodes/common/pooling/cuda/reduce.cuh"

namespace roikit::cuda {

/// `read(pixel, group)` gives one value of the input, where `group` counts cells alone.
template <Reduce reduce, class Geometry, class Read>
__device__ float pool_element(const Geometry& geometry, const Box& box, const Bin& bin, Read read) {
  using Sum = Total<reduce, 1>;
  // Calls `body(taps, cell)` on each run of taps that go together.
  const auto along = [&](int axis, int step, auto body) {
    Tap pair[2];
    int count = 0;
    geometry.taps(box, bin, axis, [&](int pixel, float weight, int cell = 0) {
      pair[0] = pair[1];
      pair[1] = {pixel * step, weight};
      if (++count % Sum::step == 0) body(pair + 2 - Sum::step, cell);
    });
    return count;
  };
  Sum total;
  int columns = 0;
  along(axis_y, box.pixels[axis_x], [&](const Tap* y, int cell_y) {
    Sum row;
    columns = along(axis_x, 1, [&](const Tap* x, int cell_x) {
      row.add_sample(y, x, [&](int pixel) {
        return Pack<float, 1>{read(pixel, cell_y * geometry.shape.groups[axis_x] + cell_x)};
      });
    });
    total.add(1, row);
  });
  return columns == 0 ? 0 : total[0];
}

constexpr int by_element_threads = 256;

template <Reduce reduce, class Geometry>
__global__ void pool_by_element(const PoolJob<Geometry> job, int64_t elements) {
  const PoolProblem& p = job.problem;
  const PoolShape& shape = job.geometry.shape;
  const int64_t live = job.live_rows(), bins = shape.bin_count();
  const Strides in = Strides::of(p.layout, p.channels, p.map_pixels());
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < elements;
       i += int64_t{gridDim.x} * blockDim.x) {
    const bool planar = p.out_layout == Layout::ncsp;
    const int64_t row = i / (bins * p.depth), rest = i % (bins * p.depth);
    const auto d = static_cast<int>(planar ? rest / bins : rest % p.depth);
    const auto bin = static_cast<int>(planar ? rest % bins : rest / p.depth);
    const Box box = p.box(row);
    float value = 0;
    if (const int64_t image = job.image_of(box, live); image >= 0) {
      const int own_group = shape.grouping == Grouping::per_bin ? bin : 0;
      const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]},
                   d / (static_cast<int>(p.depth) / p.classes)};
      value = pool_element<reduce>(job.geometry, box, at, [&](int pixel, int cell) {
        return load_real(p.x, p.type,
                         in.at(image, input_channel(shape, p.depth, d, own_group + cell), pixel));
      });
    }
    store_real(p.y, p.type, i, value);
  }
}

template <Reduce reduce, class Geometry>
void launch_by_element(const Stream& stream, const PoolJob<Geometry>& job) {
  const int64_t elements = job.problem.boxes * job.problem.depth * job.geometry.shape.bin_count();
  launch(pool_by_element<reduce, Geometry>, stream,
         {ceil_div(elements, by_element_threads), by_element_threads, 0, job.most_blocks()}, job,
         elements);
}

}  // namespace roikit::cuda
