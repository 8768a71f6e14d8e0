#include "nodes/pooling/cpu/routes.hpp"

#include "jit/isa.hpp"

namespace roikit {
namespace {

constexpr int64_t slab_budget = int64_t{9} << 20;
// Streaming stores fall to half speed when they write shorter pieces than this.
constexpr int streamed_piece = 256;
// A box's slab is laid out whole before it is streamed, and must stay in the cache meanwhile.
constexpr int most_unstaged_bins = 1024;

int bytes_of(DataType type) { return static_cast<int>(size_of(type)); }

SlabCode make_slab_code(Isa isa, const PoolShape& shape, const PoolProblem& p,
                        const RoutePolicy& policy, Access access, int width, int lanes) {
  SlabCode code;
  code.lanes = lanes;
  jit::PoolConfig config{.isa = isa,
                         .reduce = shape.reduce,
                         .from = p.type,
                         .to = p.type,
                         .block = 0,
                         .pixel_stride = 0,
                         .lanes = lanes};
  config.lowest = shape.lowest;
  if (access == Access::packed) {
    code.packer = Packer(isa, shape, p, lanes);
    config.from = DataType::f32;
    config.padded = Packer::pads(shape, p);
    config.pixel_stride = Packer::stride_for(lanes) * bytes_of(DataType::f32);
  } else {
    config.block = access == Access::gathered ? jit::PoolConfig::scattered : block_of(p.layout);
    config.prefetches = config.block == 0 && shape.bins[axis_y] > 1;
    config.pixel_stride =
        static_cast<int>(Strides::of(p.layout, p.channels, 1).pixel) * bytes_of(p.type);
  }
  code.writes_blocks = policy.writes_blocks(width);
  if (code.writes_blocks) {
    config.dst_block = block_of(p.out_layout);
    config.dst_block_stride =
        config.dst_block * bytes_of(p.type) * static_cast<int>(shape.bin_count());
    config.drain_per_lane = bytes_of(p.type);
  } else if (!policy.writes_output()) {
    // Whole vectors are cheaper to move than parts, and the stage has room for them.
    if (config.padded) config.lanes = Packer::stride_for(lanes);
    config.to = DataType::f32;
    config.drain_per_lane = bytes_of(p.type);
    code.unstage =
        Mover(isa, {DataType::f32, Layout::nspc}, {p.type, p.out_layout}, lanes, shape.bin_count());
  }
  code.pixel_stride = config.pixel_stride;
  code.pool = jit::make_pool(config);
  return code;
}

}  // namespace

RoutePolicy::RoutePolicy(Isa isa, const PoolShape& shape, const PoolProblem& p)
    : isa_(isa),
      shape_(shape),
      type_(p.type),
      layout_(p.layout),
      class_depth_(p.depth / p.classes),
      writes_output_(p.out_layout == Layout::nspc ||
                     (p.out_layout == Layout::ncsp && shape.bin_count() == 1)),
      singly_(Packer::packs_groups_singly(shape, p)),
      detours_(Packer::detours(shape, p)),
      must_pack_(shape.grouping == Grouping::per_cell) {
  const bool together = p.layout != Layout::ncsp && shape.grouping == Grouping::none;
  unpacked_ = together ? Access::direct : Access::gathered;
  // Slabs start on a block in both the input and the output. On a huge planar map even a part of a
  // vector beats gathering.
  narrowest_ = std::max({p.layout == Layout::ncsp ? 4 : jit::vector_lanes(isa), block_of(p.layout),
                         block_of(p.out_layout)});
  widest_ = writes_output_ ? streamed_piece / bytes_of(p.type)
            : singly_      ? 64
                           : 4 * jit::vector_lanes(isa);
  while (widest_ > narrowest_ && widest_ / 2 >= class_depth_) widest_ /= 2;
  const int block = block_of(p.out_layout);
  out_block_ = block != 0 && class_depth_ % block == 0 && shape.grouping != Grouping::per_bin &&
                       shape.bin_count() <= most_unstaged_bins
                   ? block
                   : 0;
}

int RoutePolicy::unpacked_width() const {
  if (unpacked_ == Access::gathered) return jit::vector_lanes(isa_);
  // A pixel's channels come from memory best in one go; blocks are separate streams, so take few.
  return layout_ == Layout::nspc ? 256 : 64;
}

int64_t RoutePolicy::slab_size(const PoolProblem& p, int width) const {
  const int lanes = static_cast<int>(std::min<int64_t>(width, class_depth_));
  return p.map_pixels() * (singly_ ? 1 : shape_.group_count()) * Packer::stride_for(lanes);
}

int RoutePolicy::packed_width(const PoolProblem& p) const {
  for (int width = widest_; width >= narrowest_; width /= 2) {
    if (slab_size(p, width) * bytes_of(DataType::f32) <= slab_budget) return width;
  }
  return must_pack_ ? narrowest_ : 0;
}

double RoutePolicy::cycles(Access access, int width, const Demand& demand,
                           int64_t map_pixels) const {
  // Cycles for eight channels, fitted on AVX2.
  const double vectors =
      static_cast<double>(ceil_div(class_depth_, 8)) * jit::traits_of(isa_).relative_time;
  const double lanes = static_cast<double>(std::min<int64_t>(width, class_depth_));
  // Few lanes wait for their one accumulator, and a sum waits longer than a maximum.
  const double lanes_in_flight = shape_.reduce == jit::Reduce::max ? 12 : 32;
  const double narrowness =
      std::max(1.0, lanes_in_flight / (width < class_depth_ ? lanes : std::max(lanes, 8.0)));
  const double planes = shape_.group_count(), area = static_cast<double>(map_pixels) * planes;
  const double touched = area * -std::expm1(-demand.reach * (detours_ ? planes : 1) / area);
  const double half = type_ == DataType::f32 ? 1 : 0.5;
  const bool short_pieces =
      writes_output_ && width < class_depth_ && lanes * bytes_of(type_) < streamed_piece;
  // What is not streamed straight from registers is copied once, or twice by way of the stage.
  const double copies = writes_output_ || out_block_ * bytes_of(type_) == cache_line ? 0
                        : out_block_ != 0                                            ? 1
                                                                                     : 2;
  const double output = demand.bins * (copies + (short_pieces ? 8 : 3) * half);
  if (access == Access::gathered) {
    // A bin with channels of its own finds them cold, and among other bins' channels, colder still.
    const double a_lane = detours_ ? 2.5 : singly_ ? 1.6 : 0.8;
    return demand.taps * static_cast<double>(class_depth_ + 2) * a_lane +
           vectors * (touched * 4 * half + output);
  }
  if (access == Access::packed) {
    const double packing = touched * (4 * half + (detours_ ? 6 : 3.5));
    return vectors * (demand.taps * narrowness + packing + output);
  }
  // Pixels this far apart fall into few cache sets. bf16 makes up for that with half the loads.
  const bool conflicts =
      layout_ == Layout::nspc && type_ != DataType::bf16 && class_depth_ * bytes_of(type_) >= 2048;
  // Blocks a multiple of 64 KiB apart share their sets in the second cache too.
  const int block_bytes = block_of(layout_) * bytes_of(type_);
  const bool blocks_collide = block_bytes > 0 && map_pixels * block_bytes % (64 << 10) == 0;
  const double slowness = blocks_collide ? (block_of(layout_) == 8 ? 3 : 1.5) : conflicts ? 1.2 : 1;
  const double memory = std::min(touched, demand.taps) * 4 * half;
  // AVX2 has to piece a last, partial vector together.
  const double tail =
      !jit::traits_of(isa_).has_lane_masks && class_depth_ % 4 != 0 ? demand.taps : 0;
  return vectors * (demand.taps * narrowness * slowness + memory + output) + tail;
}

Access RoutePolicy::choose(int packed_width, const Demand& demand, int64_t map_pixels) const {
  if (must_pack_) return Access::packed;
  if (packed_width == 0) return unpacked_;
  return cycles(Access::packed, packed_width, demand, map_pixels) <
                 cycles(unpacked_, unpacked_width(), demand, map_pixels)
             ? Access::packed
             : unpacked_;
}

Route make_route(Isa isa, const PoolShape& shape, const PoolProblem& problem,
                 const RoutePolicy& policy, Access access, int width) {
  const int64_t depth = problem.depth / problem.classes;
  Route route{.access = access, .width = width, .slabs = ceil_div(depth, width)};
  if (depth >= width)
    route.whole = make_slab_code(isa, shape, problem, policy, access, width, width);
  if (const auto rest = static_cast<int>(depth % width); rest > 0) {
    route.rest = make_slab_code(isa, shape, problem, policy, access, width, rest);
  }
  return route;
}

}  // namespace roikit
