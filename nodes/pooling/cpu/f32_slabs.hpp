// For kernels that work on f32 pixels in scratch: cuts the channels into slabs, and moves a slab
// between a tensor and that form.
#pragma once

#include <algorithm>
#include <bit>

#include "jit/ahead.hpp"
#include "jit/isa.hpp"
#include "layouts/mover.hpp"

namespace roikit {

struct F32Slabs {
  /// A pixel of a slab is two cache lines, and its lanes fill a quarter of AVX2's registers.
  static constexpr int usual_width = 32;
  static constexpr Format format{DataType::f32, Layout::nspc};

  int64_t channels;
  int width;  ///< A whole number of any layout's blocks, unless there is just one slab.

  explicit F32Slabs(int64_t its_channels, int widest = usual_width)
      : channels(its_channels),
        width(static_cast<int>(std::bit_ceil<std::uint64_t>(
            std::clamp<int64_t>(channels, jit::vector_lanes(Isa::avx2), widest)))) {}

  int64_t count() const { return ceil_div(channels, width); }
  int lanes_of(int64_t slab) const {
    return static_cast<int>(std::min<int64_t>(width, channels - slab * width));
  }
  Place at(const void* pixels) const { return {pixels, format, width, 1}; }

  /// One slab of a box's bins. They lie in one piece, unless the channels come last.
  jit::Ahead ahead(const Place& all, int64_t row, int64_t slab) const {
    return {reinterpret_cast<std::intptr_t>(all.at(row, slab * width, 0).data),
            all.bytes(all.format.layout == Layout::nspc ? all.strides.pixel : width)};
  }
};

/// A Mover for the whole slabs, and one for the last.
class SlabMover {
 public:
  SlabMover() = default;
  SlabMover(Isa isa, const F32Slabs& slabs, Format from, Format to,
            int64_t usual_pixels = Mover::many_pixels)
      : last_slab_(slabs.count() - 1),
        whole_(isa, from, to, slabs.lanes_of(0), usual_pixels),
        last_(isa, from, to, slabs.lanes_of(last_slab_), usual_pixels) {}

  void operator()(int64_t slab, const Place& from, const Place& to, int64_t pixels) const {
    (slab == last_slab_ ? last_ : whole_)(from, to, pixels);
  }

 private:
  int64_t last_slab_ = 0;
  Mover whole_, last_;
};

}  // namespace roikit
