// Reorders on the GPU. A block takes a tile of channels by pixels through shared memory, reading in
// the source's order and writing in the target's.
#include "layouts/strides.hpp"
#include "nodes/common/cuda/launch.cuh"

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

class Reorder final : public Kernel {
 public:
  void execute(const Call& call) const override {
    const TensorView &from = call.inputs[0], &to = call.outputs[0];
    const bool flat = from.layout() == to.layout() && block_of(from.layout()) == 0;
    const Shape& shape = from.shape();
    Tiles tiles{flat ? 1 : shape[0],
                flat ? 1 : shape[1],
                0,
                flat ? shape.elements() : shape[2] * shape[3],
                0,
                0,
                0};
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
    launch(reorder_tiles, Stream::of(call), {tiles.images * tiles.across * tiles.down, threads},
           side(from), side(to), tiles);
  }
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_reorder() { return std::make_unique<cuda::Reorder>(); }

}  // namespace roikit
