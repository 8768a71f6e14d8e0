#include "layouts/mover.hpp"

#include <algorithm>

#include "base/elements.hpp"

namespace roikit {

void move_elements(const Place& from, int64_t from_first, const Place& to, int64_t to_first,
                   int64_t lanes, int64_t pixels, int64_t padding) {
  const DataType from_type = from.format.type, to_type = to.format.type;
  // Within one type the bits are copied, since a conversion would quiet a NaN.
  const bool as_bits = from_type == to_type;
  const bool wide = from_type == DataType::f64;
  for (int64_t lane = 0; lane < lanes + padding; ++lane) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t source = from.strides.at(0, from_first + lane, pixel);
      const int64_t target = to.strides.at(0, to_first + lane, pixel);
      if (lane >= lanes) {
        store_real(to.data, to_type, target, 0);
      } else if (as_bits) {
        std::memcpy(to.data + to.bytes(target), from.data + from.bytes(source), size_of(to_type));
      } else if (wide) {
        store_real<double>(to.data, to_type, target,
                           load_real<double>(from.data, from_type, source));
      } else {
        store_real(to.data, to_type, target, load_real(from.data, from_type, source));
      }
    }
  }
}

Mover::Mover(Isa isa, Format from, Format to, int lanes, int64_t usual_pixels, bool from_memory,
             int stored_lanes)
    : lanes_(lanes),
      stored_lanes_(stored_lanes),
      from_memory_(from_memory),
      usual_pixels_(usual_pixels) {
  if (from.layout != Layout::ncsp && to.layout != Layout::ncsp) {
    copy_ =
        jit::make_copy({.isa = isa,
                        .from = from.type,
                        .to = to.type,
                        .from_block = block_of(from.layout),
                        .to_block = block_of(to.layout),
                        .lanes = lanes,
                        .stored_lanes = std::max(
                            static_cast<int>(padded_channels(to.layout, lanes)), stored_lanes)});
    return;
  }
  const int block = std::max(block_of(from.layout), block_of(to.layout));
  step_ = block == 0 ? lanes : block;
  least_pixels_ =
      from.layout == Layout::ncsp ? 16 / static_cast<int64_t>(size_of(from.type)) : many_pixels;
  many_ = make_transposes(isa, from, to, many_pixels);
  if (usual_pixels > 0 && usual_pixels < least_pixels_) {
    few_ = make_transposes(isa, from, to, static_cast<int>(usual_pixels));
  }
}

Mover::Transposes Mover::make_transposes(Isa isa, Format from, Format to, int pixels) const {
  const auto make = [&](int lanes) {
    return from.layout == Layout::ncsp
               ? jit::make_transpose({.isa = isa,
                                      .from = from.type,
                                      .to = to.type,
                                      .rows = lanes,
                                      .columns = pixels,
                                      .stored_rows = std::max(block_of(to.layout), stored_lanes_),
                                      .prefetches = from_memory_})
               : jit::make_transpose({.isa = isa,
                                      .from = from.type,
                                      .to = to.type,
                                      .rows = pixels,
                                      .columns = lanes,
                                      .prefetches = from_memory_});
  };
  Transposes made;
  if (lanes_ >= step_) made.whole = make(step_);
  if (lanes_ % step_ != 0) made.rest = make(lanes_ % step_);
  return made;
}

void Mover::operator()(const Place& from, const Place& to, int64_t pixels,
                       int64_t read_ahead) const {
  if (copy_) {
    jit::CopyArgs args{.src = from.data,
                       .dst = to.data,
                       .rows = pixels,
                       .src_stride = from.bytes(from.strides.pixel),
                       .dst_stride = to.bytes(to.strides.pixel),
                       .src_block_stride = from.bytes(from.strides.block),
                       .dst_block_stride = to.bytes(to.strides.block)};
    return copy_(args);
  }
  if (pixels < least_pixels_ && pixels != usual_pixels_) {
    const int64_t padding =
        std::max<int64_t>(padded_channels(to.format.layout, lanes_), stored_lanes_) - lanes_;
    return move_elements(from, 0, to, 0, lanes_, pixels, padding);
  }
  const Transposes& transposes = pixels < least_pixels_ ? few_ : many_;
  const bool packs = from.format.layout == Layout::ncsp;
  jit::TransposeArgs args{};
  args.read_ahead = read_ahead;
  args.src_stride = from.bytes(packs ? from.strides.block : from.strides.pixel);
  args.dst_stride = to.bytes(packs ? to.strides.pixel : to.strides.block);
  for (int first = 0; first < lanes_; first += step_) {
    const int lanes = std::min(step_, lanes_ - first);
    args.src = from.data + from.bytes(from.strides.channel(first));
    args.dst = to.data + to.bytes(to.strides.channel(first));
    args.rows = packs ? lanes : pixels;
    args.columns = packs ? pixels : lanes;
    (lanes == step_ ? transposes.whole : transposes.rest)(args);
  }
}

}  // namespace roikit
