// Pools one output element a thread, straight from the geometry. It serves any shape and layout.
#pragma once

#include "nodes/pooling/cuda/reduce.cuh"

namespace roikit::cuda {

/// Calls `body(taps, cell)` on each run of taps that go together, and returns the number of taps.
template <int together, class Geometry, class Body>
__device__ int for_taps(const Geometry& geometry, const Box& box, const Bin& bin, int axis,
                        Body body) {
  Tap pair[2];
  int count = 0;
  geometry.taps(box, bin, axis, [&](int pixel, float weight, int cell = 0) {
    pair[0] = pair[1];
    pair[1] = {axis == axis_y ? pixel * box.pixels[axis_x] : pixel, weight};
    if (++count % together == 0) body(pair + 2 - together, cell);
  });
  return count;
}

// For a bin with too many taps to hold. It is a function of its own, since a geometry has many
// places that emit a tap, and to inline one axis at each place of the other takes minutes.
template <Reduce reduce, class Geometry, class Read>
__device__ __noinline__ float pool_wide_row(Geometry geometry, Box box, Bin bin, Tap y0, Tap y1,
                                            int cell_y, Read read) {
  geometry.shape.reduce = reduce;
  const Tap y[2] = {y0, y1};
  LongTotal<reduce> row;
  for_taps<Total<reduce, 1>::step>(geometry, box, bin, axis_x, [&](const Tap* x, int cell_x) {
    Total<reduce, 1> sample;
    sample.add_sample(y, x, [&](int pixel) {
      return Pack<float, 1>{read(pixel, cell_y * geometry.shape.groups[axis_x] + cell_x)};
    });
    row.add(sample[0]);
  });
  return static_cast<float>(row.value);
}

template <Reduce reduce, class Geometry, class Read>
__device__ __noinline__ float pool_wide_bin(Geometry geometry, Box box, Bin bin, Read read) {
  geometry.shape.reduce = reduce;
  constexpr int step = Total<reduce, 1>::step;
  LongTotal<reduce> rows{Total<reduce, 1>(true, geometry.shape.lowest)[0]};
  for_taps<step>(geometry, box, bin, axis_y, [&](const Tap* y, int cell) {
    rows.add(pool_wide_row<reduce>(geometry, box, bin, y[0], y[step - 1], cell, read));
  });
  return static_cast<float>(rows.value);
}

/// `read(pixel, cell)` gives one value of the input.
template <Reduce reduce, class Geometry, class Read>
__device__ float pool_element(const Geometry& geometry, const Box& box, const Bin& bin, Read read) {
  constexpr int room = 12;
  Total<reduce, 1> total(true, geometry.shape.lowest);
  Tap taps[2][room];
  short cells[2][room];
  int counts[2];
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) {
    int at = 0;
    counts[axis] = for_taps<1>(geometry, box, bin, axis, [&](const Tap* tap, int cell) {
      taps[axis][at] = *tap;
      cells[axis][at] = static_cast<short>(cell);
      at = min(at + 1, room - 1);
    });
  }
  if (counts[axis_y] == 0 || counts[axis_x] == 0) return 0;
  if (counts[axis_y] > room || counts[axis_x] > room)
    return pool_wide_bin<reduce>(geometry, box, bin, read);
#pragma unroll 1
  for (int y = 0; y < counts[axis_y]; y += total.step) {
#pragma unroll 2
    for (int x = 0; x < counts[axis_x]; x += total.step) {
      const int cell = cells[axis_y][y] * geometry.shape.groups[axis_x] + cells[axis_x][x];
      total.add_sample(taps[axis_y] + y, taps[axis_x] + x,
                       [&](int pixel) { return Pack<float, 1>{read(pixel, cell)}; });
    }
  }
  return total[0];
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
    if (!p.takes(row)) continue;
    const Box box = p.box(row);
    float value = 0;
    if (const int64_t image = job.image_of(box, live); image >= 0) {
      const int own_group = shape.grouping == Grouping::per_bin ? bin : 0;
      const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]},
                   d / (static_cast<int>(p.depth) / p.classes)};
      const Reals x{p.x, p.type};
      const int64_t first = in.at(image, input_channel(shape, p.depth, d, own_group), 0),
                    cell_step = p.depth * in.block, step = in.pixel;
      value = pool_element<reduce>(
          job.template geometry_for<reduce>(), box, at,
          [=](int pixel, int cell) { return x[first + cell * cell_step + pixel * step]; });
    } else {
      value = job.unpooled(row, live);
    }
    store_real(p.y, p.out_type, i, value);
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
