// Reorders on the GPU. A block takes a tile of channels by pixels through shared memory, reading in
// the source's order and writing in the target's.
#include "runtime/cuda/reorder.hpp"

#include "layouts/strides.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256, tile_size = 2048;

struct Side {
  void* data;
  DataType type;
  Strides strides;
  int channel_bits;  // of the channels that lie together in a tile
};

struct Tiles {
  int64_t images, channels, stored_channels, pixels, across, down;
  int channel_bits;
};

__global__ void reorder_tiles(const Side from, const Side to, const Tiles tiles) {
  __shared__ float tile[tile_size + warp_size];
  const int tile_pixels = tile_size >> tiles.channel_bits;
  // Within one 16-bit type the bits are copied, since a conversion would quiet a NaN.
  const bool as_bits = from.type == to.type && from.type != DataType::f32;
  for_blocks(tiles.images * tiles.across * tiles.down, [&](int64_t turn) {
    const int64_t first_channel = turn % tiles.down << tiles.channel_bits,
                  image = turn / tiles.down / tiles.across;
    const int64_t first_pixel = turn / tiles.down % tiles.across * tile_pixels;
    const auto for_elements = [&](const Side& side, auto body) {
#pragma unroll
      for (int turn = 0; turn < tile_size / threads; ++turn) {
        const int i = turn * threads + threadIdx.x, together = 1 << side.channel_bits,
                  rest = i >> side.channel_bits;
        const int pixel = rest & (tile_pixels - 1),
                  channel = rest / tile_pixels * together + (i & (together - 1));
        if (first_pixel + pixel >= tiles.pixels || first_channel + channel >= tiles.stored_channels)
          continue;
        body(tile[channel * (tile_pixels + 1) + pixel], first_channel + channel < tiles.channels,
             side.strides.at(image, first_channel + channel, first_pixel + pixel));
      }
    };
    for_elements(from, [&](float& value, bool real, int64_t at) {
      value = !real     ? 0
              : as_bits ? __uint_as_float(static_cast<const uint16_t*>(from.data)[at])
                        : load_real(from.data, from.type, at);
    });
    __syncthreads();
    for_elements(to, [&](float value, bool /*real*/, int64_t at) {
      if (as_bits) {
        static_cast<uint16_t*>(to.data)[at] = static_cast<uint16_t>(__float_as_uint(value));
      } else {
        store_real(to.data, to.type, at, value);
      }
    });
  });
}

// The commonest case, with no conversion: each image is a matrix to transpose. A word is
// one element, or two neighbours.
template <class T>
__global__ void transpose(const T* from, T* to, int rows, int columns, unsigned down) {
  constexpr int pair = 4 / sizeof(T), side = 64, turns = side * side / pair / threads,
                lanes = side / pair;
  struct alignas(4) Word {
    T at[pair];
  };
  __shared__ T tile[side][side + pair];
  const int64_t image = int64_t{blockIdx.y} * rows * columns;
  const int first_row = blockIdx.x % down * side, first_column = blockIdx.x / down * side;
  const int lane = threadIdx.x % lanes * pair, line = threadIdx.x / lanes;
  Word words[turns]{};
#pragma unroll
  for (int k = 0, row = first_row + line; k < turns; ++k, row += threads / lanes) {
    if (row < rows && first_column + lane < columns)
      words[k] = *reinterpret_cast<const Word*>(from + image + int64_t{row} * columns +
                                                first_column + lane);
  }
#pragma unroll
  for (int k = 0; k < turns; ++k)
    *reinterpret_cast<Word*>(&tile[line + k * threads / lanes][lane]) = words[k];
  __syncthreads();
#pragma unroll
  for (int k = 0, column = line; k < turns; ++k, column += threads / lanes) {
    Word word;
    for (int i = 0; i < pair; ++i) word.at[i] = tile[lane + i][column];
    if (first_column + column < columns && first_row + lane < rows) {
      *reinterpret_cast<Word*>(to + image + int64_t{first_column + column} * rows + first_row +
                               lane) = word;
    }
  }
}

bool enqueue_transpose(const Stream& stream, const TensorView& from, const TensorView& to) {
  if (from.type() != to.type() || from.layout() == to.layout() ||
      block_of(from.layout()) + block_of(to.layout()) != 0)
    return false;
  const Shape& shape = from.shape();
  const int64_t pixels = shape[2] * shape[3],
                rows = from.layout() == Layout::ncsp ? shape[1] : pixels,
                columns = shape[1] * pixels / rows;
  const bool pairs = from.type() != DataType::f32;
  if (std::min(rows, columns) < 32 || shape[0] > UINT16_MAX || rows * columns > INT32_MAX ||
      (pairs && ((rows | columns) % 2 != 0 || !is_pack_aligned(from.data()) ||
                 !is_pack_aligned(to.data())))) {
    return false;
  }
  const auto run = [&](auto bits) {
    using T = decltype(bits);
    const Grid grid{.blocks = ceil_div(rows, 64) * ceil_div(columns, 64),
                    .threads = threads,
                    .layers = static_cast<int>(shape[0])};
    launch(transpose<T>, stream, grid, from.data<const T>(), to.data<T>(), static_cast<int>(rows),
           static_cast<int>(columns), static_cast<unsigned>(ceil_div(rows, 64)));
  };
  if (pairs) {
    run(uint16_t());
  } else {
    run(uint32_t());
  }
  return true;
}

class Reorder final : public Kernel {
 public:
  void execute(const Call& call) const override {
    enqueue_reorder(Stream::of(call), call.inputs[0], call.outputs[0]);
  }
};

}  // namespace

void enqueue_reorder(const Stream& stream, const TensorView& from, const TensorView& to) {
  if (from.shape().elements() == 0 || enqueue_transpose(stream, from, to)) return;
  const bool flat = from.layout() == to.layout() && block_of(from.layout()) == 0;
  const Shape& shape = from.shape();
  Tiles tiles{.images = flat ? 1 : shape[0],
              .channels = flat ? 1 : shape[1],
              .pixels = flat ? shape.elements() : shape[2] * shape[3]};
  tiles.stored_channels = padded_channels(to.layout(), tiles.channels);
  while (1 << tiles.channel_bits < std::min<int64_t>(tiles.stored_channels, warp_size))
    ++tiles.channel_bits;
  tiles.down = ceil_div(tiles.stored_channels, 1 << tiles.channel_bits);
  tiles.across = ceil_div(tiles.pixels, tile_size >> tiles.channel_bits);
  const auto side = [&](const TensorView& view) {
    const Strides strides = Strides::of(view.layout(), tiles.channels, tiles.pixels);
    return Side{view.data(), view.type(), strides,
                view.layout() == Layout::nspc ? tiles.channel_bits
                                              : std::min(strides.block_bits, tiles.channel_bits)};
  };
  launch(reorder_tiles, stream, {tiles.images * tiles.across * tiles.down, threads}, side(from),
         side(to), tiles);
}

}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_reorder() { return std::make_unique<cuda::Reorder>(); }

}  // namespace roikit
