// Tiles of a feature map in f32 scratch, and the generated exp and sigmoid on them.
#pragma once

#include <vector>

#include "jit/activation.hpp"
#include "layouts/mover.hpp"

namespace roikit {

constexpr int tile_pixels = 64;

/// Moves some channels of up to `tile_pixels` pixels between a map and a tile, which is planar with
/// rows of `tile_pixels` floats. The map is ncsp or nspc.
class PlanarTile {
 public:
  PlanarTile(Isa isa, Format map, int channels)
      : channels_(channels),
        planar_(map.layout == Layout::ncsp),
        in_(isa, {map.type, Layout::nspc}, own_format(), planar_ ? tile_pixels : channels),
        out_(isa, own_format(), {map.type, Layout::nspc}, planar_ ? tile_pixels : channels) {}

  void load(const Place& map, float* tile, int64_t pixels) const {
    move(in_, map, place_of(tile), pixels);
  }
  void store(const float* tile, const Place& map, int64_t pixels) const {
    move(out_, place_of(tile), map, pixels);
  }

 private:
  // Between two planar sides, a plane's pixels are copied as if they were a pixel's channels.
  Format own_format() const { return {DataType::f32, planar_ ? Layout::nspc : Layout::ncsp}; }
  Place place_of(const float* tile) const {
    return {tile, {DataType::f32, Layout::ncsp}, channels_, tile_pixels};
  }

  void move(const Mover& mover, Place from, Place to, int64_t pixels) const {
    if (!planar_) return mover(from, to, pixels);
    if (pixels < tile_pixels) return move_elements(from, 0, to, 0, channels_, pixels, 0);
    for (Place* side : {&from, &to}) std::swap(side->strides.block, side->strides.pixel);
    mover(from, to, channels_);
  }

  int channels_;
  bool planar_;
  Mover in_, out_;
};

/// In place, on memory that has room up to the next multiple of 16 floats.
class Activator {
 public:
  explicit Activator(Isa isa) : run_(jit::make_activation(isa, DataType::f32)) {
    sigmoids_.fill(jit::Activation::sigmoid);
    exps_.fill(jit::Activation::exp);
  }

  void sigmoid(float* values, int64_t count) const { apply(sigmoids_, values, count); }
  void exp(float* values, int64_t count) const { apply(exps_, values, count); }

 private:
  static constexpr int period = jit::ActivationArgs::longest_step;
  using Pattern = std::array<jit::Activation, std::size_t{2} * period>;

  void apply(const Pattern& pattern, float* values, int64_t count) const {
    jit::ActivationArgs args{.src = values,
                             .dst = values,
                             .count = round_up(count, 16),
                             .pattern = pattern.data(),
                             .period = period,
                             .phase = 0,
                             .stream = 0};
    if (count > 0) run_(args);
  }

  jit::Function<jit::ActivationArgs> run_;
  Pattern sigmoids_{}, exps_{};
};

}  // namespace roikit
