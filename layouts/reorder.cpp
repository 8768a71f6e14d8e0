// Reorders on our own pack kernels.
#include "layouts/reorder.hpp"

#include <algorithm>
#include <cstring>

namespace roikit {
namespace {

// Whether the elements keep their order, whatever the batch and the map size.
bool keeps_order(const TensorDesc& from, Format to) {
  if (block_of(from.layout) != 0 || block_of(to.layout) != 0) {
    return from.layout == to.layout && from.shape[1] % block_of(to.layout) == 0;
  }
  return from.layout == to.layout || from.shape[1] == 1;
}

// Treats the tensor as one run of elements, in rows of `row` lanes.
class FlatReorderer final : public Reorderer {
 public:
  FlatReorderer(Isa isa, DataType from, DataType to) : generated_(isa != Isa::ref) {
    if (generated_) convert_ = Mover(isa, {from, Layout::nspc}, {to, Layout::nspc}, row);
  }

  int64_t pieces(const Shape& shape) const override { return ceil_div(shape.elements(), piece); }

  void run(const TensorView& from, const TensorView& to, int64_t first,
           int64_t last) const override {
    const int64_t count = std::min(last * piece, from.shape().elements()) - first * piece;
    const auto rows_of = [&](const TensorView& view) {
      return Place(view.data(), {view.type(), Layout::nspc}, row, 1).at(0, first * piece, 0);
    };
    const Place source = rows_of(from), target = rows_of(to);
    if (from.type() == to.type()) {
      std::memcpy(target.data, source.data, static_cast<std::size_t>(source.bytes(count)));
      return;
    }
    const int64_t done = generated_ ? count / row * row : 0;
    if (done > 0) convert_(source, target, done / row);
    move_elements(source, done, target, done, count - done, 1, 0);
  }

 private:
  static constexpr int row = 32;
  static constexpr int64_t piece = 8192;
  bool generated_;
  Mover convert_;
};

// A piece is a tile of channels by pixels.
class TiledReorderer final : public Reorderer {
 public:
  TiledReorderer(Isa isa, const TensorDesc& from, Format to)
      : generated_(isa != Isa::ref), channels_(from.shape[1]) {
    // Memory is fast with a few long runs, or with many streams that each move whole lines.
    const bool channels_last = from.layout == Layout::nspc || to.layout == Layout::nspc;
    lanes_ = channels_last ? 128 : 16;
    tile_pixels_ = channels_last ? std::max<int64_t>(round_up(4096 / channels_, 16), 128) : 1024;
    read_ahead_ = channels_last ? 128 : 0;
    if (!generated_) return;
    const auto mover = [&](int64_t lanes) {
      return Mover(isa, {from.type, from.layout}, to, static_cast<int>(lanes),
                   from.shape[2] * from.shape[3], read_ahead_ > 0);
    };
    if (channels_ >= lanes_) whole_ = mover(lanes_);
    if (channels_ % lanes_ != 0) rest_ = mover(channels_ % lanes_);
  }

  int64_t pieces(const Shape& shape) const override {
    return shape[0] * tiles(shape[2] * shape[3]) * ceil_div(channels_, lanes_);
  }

  void run(const TensorView& from, const TensorView& to, int64_t first,
           int64_t last) const override {
    const Place source(from), target(to);
    const int64_t pixels = from.shape()[2] * from.shape()[3];
    const int64_t slabs = ceil_div(channels_, lanes_), across = tiles(pixels);
    for (int64_t piece = first; piece < last; ++piece) {
      const int64_t channel = piece % slabs * lanes_, tile = piece / slabs % across;
      const int64_t image = piece / slabs / across, pixel = tile * tile_pixels_;
      const int64_t count = tile == across - 1 ? pixels - pixel : tile_pixels_;
      const int64_t lanes = std::min(lanes_, channels_ - channel);
      const Place in = source.at(image, channel, pixel), out = target.at(image, channel, pixel);
      if (generated_) {
        (lanes == lanes_ ? whole_ : rest_)(in, out, count,
                                           in.bytes(source.strides.pixel * read_ahead_));
      } else {
        move_elements(in, 0, out, 0, lanes, count, padded_channels(to.layout(), lanes) - lanes);
      }
    }
  }

 private:
  // The last tile takes the remainder too, so that none is too short for the kernels.
  int64_t tiles(int64_t pixels) const { return std::max<int64_t>(pixels / tile_pixels_, 1); }

  bool generated_;
  int64_t channels_, lanes_, tile_pixels_, read_ahead_;  // the last two in pixels
  Mover whole_, rest_;
};

}  // namespace

std::unique_ptr<Reorderer> make_own_reorderer(Isa isa, const TensorDesc& from, Format to) {
  if (keeps_order(from, to)) return std::make_unique<FlatReorderer>(isa, from.type, to.type);
  return std::make_unique<TiledReorderer>(isa, from, to);
}

}  // namespace roikit
