// The ways in which the pooling kernel can reach its input, their code, and the choice among them.
#pragma once

#include <vector>

#include "jit/pool.hpp"
#include "nodes/pooling/cpu/packer.hpp"

namespace roikit {

enum class Access {
  direct,    ///< Vectors straight from the input, whose channels lie together.
  packed,    ///< From a slab in scratch, which stays in the cache while all boxes read it.
  gathered,  ///< Lane by lane. Slow, but it serves any layout and needs no scratch.
  zeros,     ///< The boxes that read nothing.
};

/// The code for a slab of `lanes` output channels.
struct SlabCode {
  int lanes = 0;
  int pixel_stride = 0;  ///< In bytes, as the pooling kernel sees its source.
  jit::Function<jit::PoolArgs> pool;
  bool writes_blocks = false;  ///< The kernel lays a box out as a blocked output has it.
  Packer packer;
  Mover unstage;  ///< From f32 bins, channels last, to the output's format.
};

/// Cuts a class's output channels into slabs of `width`, and a narrower last one.
struct Route {
  Access access = Access::zeros;
  int width = 1;
  int64_t slabs = 1;
  SlabCode whole, rest;

  const SlabCode& code(int64_t slab) const {
    return slab == slabs - 1 && rest.lanes > 0 ? rest : whole;
  }
};

/// What some boxes of one image ask of it.
struct Demand {
  double taps = 0;   ///< Pixels read, over all bins.
  double reach = 0;  ///< The sum over boxes of the pixels that would be packed for each.
  double bins = 0;

  Demand& operator+=(const Demand& other) {
    return *this = {taps + other.taps, reach + other.reach, bins + other.bins};
  }
};

/// The rules that choose a route. They depend on shapes and formats, and generate nothing.
class RoutePolicy {
 public:
  RoutePolicy(Isa isa, const PoolShape& shape, const PoolProblem& problem);

  /// Whether the kernel writes to the output itself, rather than to a stage.
  bool writes_output() const { return writes_output_; }
  /// Whether it can do without the stage for a blocked output, in slabs of this width.
  bool writes_blocks(int width) const { return out_block_ != 0 && width % out_block_ == 0; }
  Access unpacked_access() const { return unpacked_; }
  int unpacked_width() const;
  int widest_packed() const { return widest_; }
  int narrowest_packed() const { return narrowest_; }
  /// The widest slab whose scratch is within budget for this map; 0 if there is none.
  int packed_width(const PoolProblem& problem) const;
  /// In floats.
  int64_t slab_size(const PoolProblem& problem, int width) const;

  /// Estimated cycles for all of a class's channels.
  double cycles(Access access, int width, const Demand& demand, int64_t map_pixels) const;
  Access choose(int packed_width, const Demand& demand, int64_t map_pixels) const;

 private:
  Isa isa_;
  PoolShape shape_;
  DataType type_;
  Layout layout_;
  int64_t class_depth_;
  bool writes_output_, singly_, detours_, must_pack_;
  Access unpacked_;
  int widest_, narrowest_;
  int out_block_;  // 0 unless the kernel could write whole blocks
};

Route make_route(Isa isa, const PoolShape& shape, const PoolProblem& problem,
                 const RoutePolicy& policy, Access access, int width);

}  // namespace roikit
