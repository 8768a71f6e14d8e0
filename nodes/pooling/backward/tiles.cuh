// The summed gradients on CUDA, with no atomics. A thread has one channel of a tile in its
// registers. The block goes through the patches that reach the tile in rounds:
//   1. Its threads weigh a few patches.
//   2. They list the *terms*: the bins that give the tile anything, in a fixed order.
//   3. Each thread adds all terms, for its own channel.
#pragma once

#include <cub/block/block_scan.cuh>

#include "nodes/pooling/backward/node.hpp"
#include "nodes/pooling/backward/tile_job.cuh"
#include "runtime/cuda/reorder.hpp"

namespace roikit::cuda {

template <class Weigher>
__global__ void __launch_bounds__(tile_threads)
    file_patches(const __grid_constant__ TileJob<Weigher> job) {
  const int64_t live = job.first.live_rows();
  const PoolProblem& p = job.first.problem;
  for_threads(round_up(job.entries(), warp_size), [&](int64_t entry) {
    Reach reach = Reach::nowhere();
    int64_t row = 0;
    Bin first{}, last{};
    if (entry < job.entries()) job.locate(entry, row, first);
    const int level = job.rule.levels == 0 ? 0 : job.rule.level_of(p.box(row));
    if (entry < job.entries() && row < live && level >= 0) {
      const auto& geometry = job.levels[level].geometry;
      const Box box = job.box_on(level, row);
      if (const int64_t image = p.image_of(box, geometry.scale); image >= 0) {
        for (int axis = 0; axis < 2; ++axis)
          last.at[axis] = min(first.at[axis] + job.patch.bins[axis], geometry.shape.bins[axis]) - 1;
        Window on[2];
        Weigher::reach(geometry, box, first, last, on);
        reach = Reach::of(image, level, on[axis_y], on[axis_x]);
      }
    }
    job.reaches.write(entry, reach);
  });
}

/// The terms of one row of bins are first summed along the tile. The last has the weights by which
/// that sum then goes to the tile's rows.
struct alignas(16) Term {
  int64_t gradient;  ///< Where its channels start in `y`.
  int along, down;   ///< Places among the Weights. `down` is -1 in all but the last.
};

struct TileMemory {
  using Scan = cub::BlockScan<int, tile_threads>;
  /// Loads that a thread has in flight, which hides their latency where a tile has many terms.
  static constexpr int ahead = 16;
  /// Half the threads have a row, with up to eight columns.
  static constexpr int most_terms = tile_threads / 2 * 8;

  Weights weights[tile_threads + tile_side];  ///< The threads', and then a 1 for each tile row.
  Term terms[most_terms];
  /// A column for each thread. The padding spreads a transposed read over the banks.
  float staged[ahead][tile_threads + 4];
  Scan::TempStorage scan;
};

/// Returns their number. `row` is that of this thread's box.
template <class Weigher>
__device__ int list_terms(const TileJob<Weigher>& job, Share share, int64_t row,
                          TileMemory& memory) {
  const int own = threadIdx.x, first_of_patch = own - own % job.patch.threads;
  if (memory.weights[own].are_zero()) share.kind = Share::Kind::none;
  const unsigned in_warp = __ballot_sync(whole_warp, share.kind == Share::Kind::column);
  unsigned columns = in_warp >> first_of_patch % warp_size & ((1ULL << job.patch.threads) - 1);
  if (share.kind != Share::Kind::row) columns = 0;
  int at = 0, total = 0;
  TileMemory::Scan(memory.scan)
      .ExclusiveSum(share.kind == Share::Kind::tile_row ? 1 : __popc(columns), at, total);
  const int64_t depth = job.first.problem.depth;
  const int64_t start = (row * job.first.geometry.shape.bin_count() + share.bin) * depth;
  if (share.kind == Share::Kind::tile_row)
    memory.terms[at] = {start, own, tile_threads + share.tile_row};
  while (columns != 0) {
    const int column = __ffs(static_cast<int>(columns)) - 1;
    columns &= columns - 1;
    memory.terms[at++] = {start + column * depth, first_of_patch + column, columns == 0 ? own : -1};
  }
  return total;
}

/// One channel of a tile.
struct TileSums {
  float at[tile_side][tile_side] = {};
  float along[tile_side] = {};

  /// Whether a gradient has come whose sums may not be finite. A weight of 0 must then be passed
  /// over, as it would make NaN of them.
  bool needs_care = false;

  template <bool is_careful>
  __device__ void add(float gradient, const Weights& x, int down, const TileMemory& memory) {
    const auto add_product = [](float& sum, float weight, float value) {
      if (!is_careful || weight != 0) sum = fmaf(weight, value, sum);
    };
#pragma unroll
    for (int i = 0; i < tile_side; ++i) add_product(along[i], x.at[i], gradient);
    if (down < 0) return;
    const Weights y = memory.weights[down];
#pragma unroll
    for (int i = 0; i < tile_side; ++i) {
#pragma unroll
      for (int row = 0; row < tile_side; ++row) add_product(at[row][i], y.at[row], along[i]);
      along[i] = 0;
    }
  }

  /// The terms from `first` on, whose gradients are staged. Several are read before any is added.
  template <int together, bool is_careful>
  __device__ void add_staged(int first, int staged, const TileMemory& memory) {
    Weights weights[together];
    float gradients[together];
    int downs[together];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const Term term = memory.terms[first + i];
      weights[i] = memory.weights[term.along];
      downs[i] = term.down;
      gradients[i] = memory.staged[staged + i][threadIdx.x];
    }
#pragma unroll
    for (int i = 0; i < together; ++i) add<is_careful>(gradients[i], weights[i], downs[i], memory);
  }

  /// `channel` is this thread's in the first bin of `y`.
  template <class T>
  __device__ void add_terms(const T* channel, int terms, TileMemory& memory) {
    constexpr int ahead = TileMemory::ahead;
    constexpr int together = 4;
    constexpr float safe = 1e37F;  // eight of them do not overflow
    if (terms == 0) return;
    Pack<T, 1> coming[ahead];
    const auto fetch = [&](int first) {
#pragma unroll
      for (int i = 0; i < ahead; ++i)
        coming[i] = Pack<T, 1>::read(channel + memory.terms[min(first + i, terms - 1)].gradient);
    };
    fetch(0);
    for (int first = 0; first < terms; first += ahead) {
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        memory.staged[i][threadIdx.x] = coming[i][0];
        needs_care |= !(fabsf(coming[i][0]) < safe);
      }
      if (first + ahead < terms) fetch(first + ahead);
      const int count = min(ahead, terms - first);
      int i = 0;
#pragma unroll 1
      for (; i + together <= count && !needs_care; i += together)
        add_staged<together, false>(first + i, i, memory);
#pragma unroll 1
      for (; i < count; ++i) add_staged<1, true>(first + i, i, memory);
    }
  }
};

/// Where a block's sums go: `out` is the tile's corner in the channel of the block's first thread.
template <class T>
struct TileTarget {
  T* out;
  int64_t channel_step, pixel_step, row_step;
  int rows, columns, channels;

  __device__ void write(const TileSums& sums, TileMemory& memory) const {
#pragma unroll
    for (int y = 0; y < tile_side; ++y) {
      if (y >= rows) break;
      if (pixel_step == 1) {
        write_planes(sums.at[y], out + y * row_step, memory);
      } else if (threadIdx.x < channels) {
        T* const row = out + y * row_step + threadIdx.x * channel_step;
#pragma unroll
        for (int x = 0; x < tile_side; ++x) {
          if (x < columns) row[x * pixel_step] = T(sums.at[y][x]);
        }
      }
    }
  }

 private:
  // The warp turns its values, so that neighbouring lanes write neighbouring pixels.
  __device__ void write_planes(const float (&sums)[tile_side], T* row, TileMemory& memory) const {
    const int lane = threadIdx.x % warp_size, first = threadIdx.x - lane, x = lane % tile_side;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < tile_side; ++i) memory.staged[i][threadIdx.x] = sums[i];
    __syncwarp();
#pragma unroll
    for (int step = 0; step < warp_size; step += warp_size / tile_side) {
      const int channel = first + step + lane / tile_side;
      if (channel < channels && x < columns)
        row[channel * channel_step + x] = T(memory.staged[x][channel]);
    }
  }
};

/// What one turn of a block owns.
struct TileTurn {
  int level, group, first_channel;
  int64_t image;
  Tile tile;

  /// Coarse levels go first: their tiles have the most terms.
  template <class Weigher>
  __device__ TileTurn(const TileJob<Weigher>& job, int64_t turn)
      : level(max(job.rule.levels, 1) - 1) {
    for (; turn >= job.levels[level].turns; --level) turn -= job.levels[level].turns;
    const auto take = [&](int64_t count) {
      const int64_t rest = turn / count;
      const auto digit = static_cast<int>(turn - rest * count);
      turn = rest;
      return digit;
    };
    first_channel = take(ceil_div(job.first.problem.depth, tile_threads)) * tile_threads;
    const int* const pixels = job.levels[level].pixels;
    tile.corner[axis_x] = take(ceil_div(pixels[axis_x], tile_side)) * tile_side;
    tile.corner[axis_y] = take(ceil_div(pixels[axis_y], tile_side)) * tile_side;
    group = take(job.first.geometry.shape.group_count());
    image = turn;
  }
};

template <class T, class Weigher>
__device__ void sum_tile(const TileJob<Weigher>& job, const TileTurn& turn, TileMemory& memory) {
  const PoolProblem& p = job.first.problem;
  const auto& level = job.levels[turn.level];
  const int groups = level.geometry.shape.group_count();
  const int top = turn.tile.corner[axis_y], left = turn.tile.corner[axis_x];
  const int channels = min(tile_threads, static_cast<int>(p.depth) - turn.first_channel);
  const int64_t entries = groups > 1 ? p.boxes : job.entries();
  Filing filing(job.reaches,
                Reach::of(turn.image, turn.level, {top, top + tile_side}, {left, left + tile_side}),
                turn.group * entries, (turn.group + 1) * entries);
  TileSums sums;
  const int slots = tile_threads / job.patch.threads, own_slot = threadIdx.x / job.patch.threads;
  for (int found = filing.step(); found >= 0; found = filing.step()) {
    for (int done = 0; done < found; done += slots) {
      const int64_t entry = filing.entry(done + own_slot);
      __syncthreads();
      memory.weights[threadIdx.x] = {};
      Share share;
      int64_t row = 0;
      if (done + own_slot < found) {
        Bin first{};
        job.locate(entry, row, first);
        share =
            Weigher::weigh(level.geometry, job.box_on(turn.level, row), first,
                           threadIdx.x % job.patch.threads, turn.tile, memory.weights[threadIdx.x]);
      }
      const int terms = list_terms(job, share, row, memory);
      __syncthreads();
      if (threadIdx.x < channels)
        sums.add_terms(static_cast<const T*>(p.y) + turn.first_channel + threadIdx.x, terms,
                       memory);
    }
  }
  const int height = level.pixels[axis_y], width = level.pixels[axis_x];
  const Strides strides = Strides::of(p.layout, p.channels, int64_t{height} * width);
  const int64_t corner = strides.at(turn.image, int64_t{turn.first_channel} * groups + turn.group,
                                    int64_t{top} * width + left);
  TileTarget<T>{.out = static_cast<T*>(level.gradient) + corner,
                .channel_step = strides.block * groups,
                .pixel_step = strides.pixel,
                .row_step = strides.pixel * width,
                .rows = height - top,
                .columns = width - left,
                .channels = channels}
      .write(sums, memory);
}

template <class T, class Weigher>
__global__ void __launch_bounds__(tile_threads, 3)
    sum_tiles(const __grid_constant__ TileJob<Weigher> job, int64_t turns) {
  __shared__ TileMemory memory;
  if (threadIdx.x < tile_side) {
    memory.weights[tile_threads + threadIdx.x] = {};
    memory.weights[tile_threads + threadIdx.x].at[threadIdx.x] = 1;
  }
  for_blocks(turns, [&](int64_t turn) { sum_tile<T>(job, TileTurn(job, turn), memory); });
}

template <class Weigher>
class CudaBackward : public BackwardKernel {
 public:
  using Geometry = typename Weigher::Geometry;

  CudaBackward(std::vector<Geometry> levels, const BackwardSignature& signature, std::string label)
      : BackwardKernel(signature), levels_(std::move(levels)), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    TileJob<Weigher> job{.first = {.problem = signature_.problem(inputs, 0)}};
    lay_out(carver, inputs[0], job);
    return carver.used();
  }

  void execute(const Call& call) const override {
    Stream& stream = Stream::of(call, {call.inputs.size() - 1});
    stream.report_as(label_);
    TileJob<Weigher> job{.first = {levels_[0], problem_of(call, 0, nullptr), stream.fault_record()},
                         .rule = signature_.pyramid.value_or(LevelRule{})};
    PoolProblem& p = job.first.problem;
    Carver carver(call.scratch);
    const TensorView grad_y = lay_out(carver, call.inputs[0], job);
    if (grad_y.data() != p.y) enqueue_reorder(stream, call.inputs[0], grad_y);
    p.y = grad_y.data();
    int64_t turns = 0;
    for (int i = 0; i < signature_.levels(); ++i) {
      const Shape& map = call.outputs[i].shape();
      job.levels[i] = {.geometry = levels_[i],
                       .gradient = call.outputs[i].data(),
                       .pixels = {static_cast<int>(map[2]), static_cast<int>(map[3])},
                       .turns = p.batch * levels_[0].shape.group_count() *
                                ceil_div(map[2], tile_side) * ceil_div(map[3], tile_side) *
                                ceil_div(p.depth, tile_threads)};
      turns += job.levels[i].turns;
    }
    launch(file_patches<Weigher>, stream,
           {ceil_div(job.entries(), tile_threads), tile_threads, 0, job.first.most_blocks()}, job);
    with_type(p.type, [&](auto element) {
      launch(sum_tiles<decltype(element), Weigher>, stream, {turns, tile_threads}, job, turns);
    });
  }

 protected:
  // Returns grad_y with its channels last, as a warp reads them. A planar one is turned in scratch.
  TensorView lay_out(Carver& carver, const TensorView& grad_y, TileJob<Weigher>& job) const {
    const PoolShape& shape = levels_[0].shape;
    job.patch = Weigher::patch(shape);
    for (const int axis : {axis_y, axis_x})
      job.patches[axis] = static_cast<int>(ceil_div(shape.bins[axis], job.patch.bins[axis]));
    job.reaches = Reaches::lay_out(carver, job.entries());
    if (grad_y.layout() == Layout::nspc) return grad_y;
    return {carver.take<std::byte>(static_cast<int64_t>(grad_y.desc().bytes())),
            {grad_y.shape(), grad_y.type(), Layout::nspc}};
  }

  std::vector<Geometry> levels_;
  std::string label_;
};

/// The pixels that reads between two positions can touch.
__device__ inline Window pixels_between(float one, float other, int pixels) {
  const auto pixel_of = [&](float t) {
    return static_cast<int>(fminf(fmaxf(t, 0), static_cast<float>(pixels - 1)));
  };
  const float low = fminf(one, other), high = fmaxf(one, other);
  if (!(high >= -1 && low <= static_cast<float>(pixels))) return {0, 0};
  return {pixel_of(low), pixel_of(high) + 2};
}

}  // namespace roikit::cuda
