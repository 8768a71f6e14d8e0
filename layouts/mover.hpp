// Moves a slab (some channels of some pixels) between layouts and precisions.
#pragma once

#include <cstddef>

#include "jit/move.hpp"
#include "layouts/strides.hpp"

namespace roikit {

struct Format {
  DataType type;
  Layout layout;
};

/// One image in memory, or a part of one.
struct Place {
  std::byte* data;
  Format format;
  Strides strides;

  Place(const void* start, Format its_format, int64_t channels, int64_t pixels)
      : data(static_cast<std::byte*>(const_cast<void*>(start))),
        format(its_format),
        strides(Strides::of(its_format.layout, channels, pixels)) {}
  explicit Place(const TensorView& map)
      : Place(map.data(), {map.type(), map.layout()}, map.shape()[1],
              map.shape()[2] * map.shape()[3]) {}

  int64_t bytes(int64_t elements) const {
    return elements * static_cast<int64_t>(size_of(format.type));
  }
  /// In a blocked layout, `channel` must be the first of a block.
  Place at(int64_t image, int64_t channel, int64_t pixel) const {
    Place moved = *this;
    moved.data += bytes(strides.at(image, channel, pixel));
    return moved;
  }
};

/// Plain loops. Channel `from_first` goes to `to_first`, and `padding` zeros follow the last lane.
void move_elements(const Place& from, int64_t from_first, const Place& to, int64_t to_first,
                   int64_t lanes, int64_t pixels, int64_t padding);

/// The same through generated code, from channel 0 to channel 0, for a fixed number of lanes. A
/// blocked destination has its last block padded. At most one side is planar.
class Mover {
 public:
  static constexpr int64_t many_pixels = jit::TransposeConfig::free_size;

  Mover() = default;
  /// `from_memory` suits a source that is not in the cache: see `read_ahead`.
  /// Calls are fast with `many_pixels` or more, and with exactly `usual_pixels`.
  /// With `stored_lanes`, that many channels-last lanes are filled, the rest with zeros. A planar
  /// source must then have fewer than 16 planes.
  Mover(Isa isa, Format from, Format to, int lanes, int64_t usual_pixels = many_pixels,
        bool from_memory = false, int stored_lanes = 0);

  /// `read_ahead` is the distance in bytes to the source of a later call, which is prefetched.
  void operator()(const Place& from, const Place& to, int64_t pixels, int64_t read_ahead = 0) const;

 private:
  struct Transposes {
    jit::Function<jit::TransposeArgs> whole, rest;  // for `step_` lanes, and for the remainder
  };
  Transposes make_transposes(Isa isa, Format from, Format to, int pixels) const;

  int lanes_ = 0, stored_lanes_ = 0, step_ = 0;
  bool from_memory_ = false;
  int64_t usual_pixels_ = 0, least_pixels_ = 0;
  jit::Function<jit::CopyArgs> copy_;
  Transposes many_, few_;
};

}  // namespace roikit
