// RoiAlignRotated's CUDA gradient. Its bins are not separable, so a patch is one bin, and a thread
// weighs one row of the tile.
#include "nodes/pooling/backward/tiles.cuh"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"

namespace roikit {
namespace {

using cuda::Share;
using cuda::tile_side;

struct Weigher {
  using Geometry = RotatedGeometry;

  static constexpr cuda::Patch patch(const PoolShape& /*shape*/) { return {{1, 1}, tile_side}; }

  // The bin's four outermost samples are the furthest on either axis.
  __device__ static void reach(const Geometry& geometry, const Box& box, const Bin& bin,
                               const Bin& /*last*/, Window* on) {
    const RotatedFrame frame = geometry.frame(box);
    const int index = bin.at[axis_x], columns = geometry.bins[axis_x];
    const BinSamples vs = geometry.samples(frame, axis_y, index / columns);
    const BinSamples us = geometry.samples(frame, axis_x, index % columns);
    on[axis_y] = on[axis_x] = {};
    if (vs.count <= 0 || us.count <= 0) return;
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
      float low = INFINITY, high = -INFINITY;
      for (const int i : {0, vs.count - 1}) {
        for (const int j : {0, us.count - 1}) {
          const float t = frame.on_map(axis, position_of(vs, i), position_of(us, j));
          low = fminf(low, t);
          high = fmaxf(high, t);
        }
      }
      on[axis] = cuda::pixels_between(low, high, box.pixels[axis]);
    }
  }

  __device__ static Share weigh(const Geometry& geometry, const Box& box, const Bin& bin, int part,
                                const cuda::Tile& tile, cuda::Weights& weights) {
    const int row = tile.corner[axis_y] + part, left = tile.corner[axis_x];
    const auto add = [&](int column, float weight) {
      if (column >= left && column < left + tile_side) weights.at[column - left] += weight;
    };
    const Window part_of_map[2] = {{row, row + 1}, {left, left + tile_side}};
    geometry.for_samples_near(geometry.frame(box), bin.at[axis_x], part_of_map,
                              [&](const AxisSample& y, const AxisSample& x, float share) {
                                if (y.low != row && y.high != row) return;
                                const float down =
                                    (y.low == row ? 1 - y.fraction : y.fraction) * share;
                                add(x.low, down * (1 - x.fraction));
                                add(x.high, down * x.fraction);
                              });
    return {Share::Kind::tile_row, bin.at[axis_x], part};
  }
};

}  // namespace

template <>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<RotatedGeometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label) {
  return std::make_unique<cuda::CudaBackward<Weigher>>(levels, signature, label);
}

}  // namespace roikit
