// What the CUDA kernels of the summed gradients are given.
//
// A block owns a *tile* of a map, for some channels. A box is filed in *patches* of bins, so that
// what a block holds of it is small, however many bins it has.
//
// An operator adds a *weigher*, which says what a patch gives to a tile:
//   using Geometry;
//   static constexpr Patch patch(const PoolShape&);
//   // The pixels that the bins [first, last] can reach, or more.
//   static void reach(const Geometry&, const Box&, const Bin& first, const Bin& last, Window* on);
//   // One thread's part of a patch: see Share.
//   static Share weigh(const Geometry&, const Box&, const Bin& first, int part, const Tile&,
//   Weights&);
#pragma once

#include "nodes/pooling/backward/filing.cuh"
#include "nodes/pooling/backward/ports.hpp"

namespace roikit::cuda {

constexpr int tile_side = 8, tile_threads = 128;

struct Tile {
  int corner[2];
};

/// For each pixel along one side of a tile.
struct alignas(16) Weights {
  float at[tile_side];

  __device__ bool are_zero() const {
    bool all = true;
#pragma unroll
    for (const float weight : at) all &= weight == 0;
    return all;
  }
};

struct Patch {
  int bins[2];
  int threads;  ///< That weigh it. A power of two, and at most a warp.
};

/// A thread has the Weights of a row or a column of bins. Those of a row pair with all the columns
/// of its patch. A thread of a bin that is not separable has one row of the tile instead, and the
/// Weights along it.
struct Share {
  enum class Kind { none, row, column, tile_row };
  Kind kind = Kind::none;
  int bin = 0;  ///< The first of the patch in that row, or the bin itself.
  int tile_row = 0;
};

template <class Weigher>
struct TileJob {
  using Geometry = typename Weigher::Geometry;
  struct Level {
    Geometry geometry;
    void* gradient;
    int pixels[2];
    int64_t turns;  ///< Of the blocks.
  };

  PoolJob<Geometry> first;  ///< The first level's. Its `y` is channels-last.
  Level levels[LevelRule::most_levels];
  LevelRule rule;  ///< It has no levels, unless this is a pyramid.
  Patch patch;
  int patches[2];  ///< Of a box, along each axis.
  Reaches reaches;

  __host__ __device__ int patches_a_box() const { return patches[axis_y] * patches[axis_x]; }
  __host__ __device__ int64_t entries() const { return first.problem.boxes * patches_a_box(); }

  /// With groups, a patch is one bin, and a block needs those of just one group. So they follow one
  /// another. Otherwise a box's patches do, as they lie close together.
  __device__ void locate(int64_t entry, int64_t& row, Bin& first_bin) const {
    const bool has_groups = first.geometry.shape.grouping != Grouping::none;
    const int64_t inner = has_groups ? first.problem.boxes : patches_a_box();
    const int64_t major = entry / inner, minor = entry - major * inner;
    row = has_groups ? minor : major;
    const auto index = static_cast<int>(has_groups ? major : minor);
    first_bin = {{index / patches[axis_x] * patch.bins[axis_y],
                  index % patches[axis_x] * patch.bins[axis_x]}};
  }

  __device__ Box box_on(int level, int64_t row) const {
    Box box = first.problem.box(row);
    box.pixels[axis_y] = levels[level].pixels[axis_y];
    box.pixels[axis_x] = levels[level].pixels[axis_x];
    return box;
  }
};

/// The weigher of a geometry whose `taps` give each axis by itself. `Bounds::reach` is its own.
template <class ItsGeometry, class Bounds>
struct SeparableWeigher : Bounds {
  using Geometry = ItsGeometry;

  static constexpr Patch patch(const PoolShape& shape) {
    const int side = shape.grouping == Grouping::none ? 8 : 1;
    return {{side, side}, 2 * side};
  }

  /// The columns come first.
  __device__ static Share weigh(Geometry geometry, const Box& box, const Bin& first, int part,
                                const Tile& tile, Weights& weights) {
    geometry.shape.reduce = Reduce::sum;  // which drops the code of the others
    const int side = patch(geometry.shape).bins[axis_x];
    const bool is_row = part >= side;
    // A choice of values, so that the two axes share one run of the code.
    const auto of_axis = [&](const auto* pair) { return is_row ? pair[axis_y] : pair[axis_x]; };
    const int at = of_axis(first.at) + part % side, corner = of_axis(tile.corner);
    const int columns = geometry.shape.bins[axis_x];
    if (at >= of_axis(geometry.shape.bins)) return {};
    geometry.shape.bins[axis_y] = of_axis(geometry.shape.bins);
    const Box along{
        .low = {of_axis(box.low)}, .high = {of_axis(box.high)}, .pixels = {of_axis(box.pixels)}};
    geometry.taps(along, Bin{{at}}, axis_y, [&](int pixel, float weight, int /*cell*/ = 0) {
      if (pixel >= corner && pixel < corner + tile_side) weights.at[pixel - corner] = weight;
    });
    if (!is_row) return {Share::Kind::column};
    return {Share::Kind::row, at * columns + first.at[axis_x]};
  }
};

}  // namespace roikit::cuda
