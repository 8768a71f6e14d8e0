// The ways in which the pooling kernel can reach its input and its output, and their code.
#pragma once

#include <optional>

#include "jit/pool.hpp"
#include "nodes/pooling/cpu/packer.hpp"

namespace roikit {

/// How the kernel reads. It is chosen for each image of a call, by costs.hpp.
enum class Access {
  direct,    ///< Vectors straight from the input, whose channels lie together.
  packed,    ///< From a slab in scratch, which stays in the cache while all boxes read it.
  gathered,  ///< Lane by lane. Slow, but it serves any layout and needs no scratch.
  /// From a copy of just one box's taps. It stands in for `gathered` where a bin spans several
  /// groups of channels, which the kernel cannot address in the input.
  compacted,
  zeros,  ///< The boxes that read nothing.
};

/// How the kernel writes. It follows from the formats.
enum class Output {
  channels_last,  ///< A bin's lanes lie together in the output, so they go straight there.
  blocks,         ///< Each block of a bin's lanes goes straight to its place.
  staged,  ///< Bins go to a buffer, channels last, which is then turned to the output's layout.
};

/// The code for a slab of `lanes` output channels.
struct SlabCode {
  int lanes = 0;
  int pixel_stride = 0;  ///< In bytes, as the pooling kernel sees its source.
  jit::Function<jit::PoolArgs> pool;
  Packer packer;
  Mover unstage;  ///< For `Output::staged`.
};

/// Cuts a class's output channels into slabs of `width`, and a narrower last one.
struct Route {
  Access access = Access::zeros;
  Output output = Output::staged;
  int width = 1;
  int64_t slabs = 1;
  SlabCode whole, rest;

  const SlabCode& code(int64_t slab) const {
    return slab == slabs - 1 && rest.lanes > 0 ? rest : whole;
  }
};

/// How the window kernel's lanes are filled: with some columns of bins, of some channels.
struct WindowLanes {
  static constexpr int most_bins = 64;  ///< On an axis, so that a box's windows fit on the stack.

  int channels, columns;
  int sets_a_row;  ///< Of bins. The last one may overlap the one before.
};

/// Which routes a primitive has. It depends on formats and channels alone, and generates nothing.
struct RouteRules {
  RouteRules(Isa its_isa, const PoolShape& its_shape, const PoolProblem& problem);

  Output output_for(int width) const;
  /// The widest packed slab that is within budget on this map; 0 if there is none.
  int packed_width(const PoolProblem& problem) const;
  int64_t slab_bytes(const PoolProblem& problem, int width) const;

  /// Streaming stores fall to half speed when they write fewer bytes than this in one piece.
  static constexpr int streamed_piece = 256;

  Isa isa;
  PoolShape shape;
  DataType type, out_type;
  Layout layout;
  int64_t class_depth;    ///< Output channels that share their taps.
  int64_t stored_depth;   ///< The same, with their share of the padding of a blocked output.
  bool is_channels_last;  ///< The output is, or has one bin and so might as well be.
  int out_block;          ///< 0 unless the kernel can write whole blocks.
  bool packs_groups_singly, packs_by_detour;
  int64_t slab_budget;  ///< In bytes.
  Access unpacked;
  int unpacked_width;
  bool unpacked_splits_blocks;          ///< Several of its slabs share each block of the output.
  int widest_packed, narrowest_packed;  ///< There is a route for each power of two between.
  std::optional<WindowLanes> window_lanes;  ///< If it has the route of windows.hpp.
};

Route make_route(const RouteRules& rules, const PoolProblem& problem, Access access, int width);

}  // namespace roikit
