#include "nodes/pooling/cpu/routes.hpp"

#include "jit/isa.hpp"
#include "jit/windows.hpp"

namespace roikit {
namespace {

// A box's slab is laid out whole before it is streamed, and must stay in the cache meanwhile.
constexpr int most_unstaged_bins = 1024;

int bytes_of(DataType type) { return static_cast<int>(size_of(type)); }

void set_source(jit::PoolConfig& config, const RouteRules& rules, const PoolProblem& p,
                Access access) {
  if (access == Access::packed || access == Access::compacted) {
    config.from = DataType::f32;
    config.padded = access == Access::packed && Packer::pads(rules.shape, p);
    config.pixel_stride = Packer::stride_for(config.lanes) * bytes_of(DataType::f32);
    return;
  }
  config.from = p.type;
  config.block = access == Access::gathered ? jit::PoolConfig::scattered : block_of(p.layout);
  config.prefetches = config.block == 0 && rules.shape.bins[axis_y] > 1;
  config.pixel_stride =
      static_cast<int>(Strides::of(p.layout, p.channels, 1).pixel) * bytes_of(p.type);
}

void set_destination(jit::PoolConfig& config, const RouteRules& rules, Output output) {
  if (output != Output::channels_last) config.drain_per_lane = bytes_of(rules.out_type);
  if (output == Output::blocks) {
    config.dst_block = rules.out_block;
    config.dst_block_stride = rules.out_block * bytes_of(rules.out_type) * rules.shape.bin_count();
  }
  // Whole vectors are cheaper to move than parts, and the stage has room for them.
  if (output == Output::staged && config.padded) config.lanes = Packer::stride_for(config.lanes);
}

SlabCode make_slab_code(const RouteRules& rules, const PoolProblem& p, const Route& route,
                        int lanes) {
  jit::PoolConfig config{.isa = rules.isa,
                         .reduce = rules.shape.reduce,
                         .is_mean = rules.shape.is_window && rules.shape.reduce == jit::Reduce::sum,
                         .to = p.out_type,
                         .lanes = lanes,
                         .lowest = rules.shape.lowest};
  set_source(config, rules, p, route.access);
  set_destination(config, rules, route.output);
  SlabCode code{
      .lanes = lanes, .pixel_stride = config.pixel_stride, .pool = jit::make_pool(config)};
  if (route.access == Access::packed) code.packer = Packer(rules.isa, rules.shape, p, lanes);
  if (route.output == Output::staged) {
    code.unstage = Mover(rules.isa, {p.out_type, Layout::nspc}, {p.out_type, p.out_layout}, lanes,
                         rules.shape.bin_count());
  }
  return code;
}

// A larger slab would not stay in a core's share of the last cache. Where each bin has its own
// group, the stage needs room too, and so does the touched map, which holds all groups beside a
// slab of one.
int64_t slab_budget_of(const PoolShape& shape, bool packs_groups_singly) {
  constexpr int64_t mebibyte = 1 << 20;
  if (packs_groups_singly) return 6 * mebibyte;
  return (shape.grouping == Grouping::per_bin ? 8 : 9) * mebibyte;
}

Access unpacked_access(const PoolShape& shape, Layout layout) {
  if (shape.grouping == Grouping::per_cell) return Access::compacted;
  return layout != Layout::ncsp && shape.grouping == Grouping::none ? Access::direct
                                                                    : Access::gathered;
}

std::optional<WindowLanes> window_lanes_of(const PoolShape& shape, const PoolProblem& p) {
  const int all = shape.bins[axis_x];
  if (!shape.is_window || p.layout != Layout::ncsp || p.out_layout != Layout::ncsp ||
      std::max(shape.bins[axis_y], all) > WindowLanes::most_bins)
    return std::nullopt;
  const int64_t runs = ceil_div(all, jit::WindowSet::most_lanes), columns = ceil_div(all, runs);
  return WindowLanes{
      .channels = static_cast<int>(std::min(jit::WindowSet::most_lanes / columns, p.depth)),
      .columns = static_cast<int>(columns),
      .sets_a_row = static_cast<int>(runs)};
}

}  // namespace

RouteRules::RouteRules(Isa its_isa, const PoolShape& its_shape, const PoolProblem& p)
    : isa(its_isa),
      shape(its_shape),
      type(p.type),
      out_type(p.out_type),
      layout(p.layout),
      class_depth(p.depth / p.classes),
      stored_depth(padded_channels(p.out_layout, p.depth) / p.classes),
      is_channels_last(p.out_layout == Layout::nspc ||
                       (p.out_layout == Layout::ncsp && shape.bin_count() == 1)),
      packs_groups_singly(Packer::packs_groups_singly(shape, p)),
      packs_by_detour(Packer::detours(shape, p)),
      slab_budget(slab_budget_of(shape, packs_groups_singly)),
      unpacked(unpacked_access(shape, layout)),
      window_lanes(window_lanes_of(shape, p)) {
  const int lanes = jit::vector_lanes(isa), layouts_block = block_of(p.out_layout);
  // Slabs start on a block in both the input and the output. On a huge planar map even half a
  // vector beats gathering.
  narrowest_packed =
      std::max({layout == Layout::ncsp ? 4 : lanes, block_of(layout), layouts_block});

  // Four vectors keep the multipliers busy. A group's slab is small enough to be wider.
  widest_packed = packs_groups_singly ? 64 : 4 * lanes;
  if (is_channels_last) widest_packed = streamed_piece / bytes_of(out_type);
  while (widest_packed > narrowest_packed && widest_packed / 2 >= class_depth) widest_packed /= 2;

  // A pixel's channels come from memory best in one go; blocks are separate streams, so take few.
  unpacked_width = lanes;
  if (unpacked == Access::direct) unpacked_width = layout == Layout::nspc ? 256 : 64;

  unpacked_splits_blocks = unpacked_width < layouts_block && unpacked_width < class_depth;

  const bool writes_blocks = layouts_block != 0 && class_depth % layouts_block == 0 &&
                             shape.grouping != Grouping::per_bin &&
                             shape.bin_count() <= most_unstaged_bins;
  out_block = writes_blocks ? layouts_block : 0;
}

Output RouteRules::output_for(int width) const {
  if (is_channels_last) return Output::channels_last;
  return out_block != 0 && width % out_block == 0 ? Output::blocks : Output::staged;
}

int64_t RouteRules::slab_bytes(const PoolProblem& p, int width) const {
  const int lanes = static_cast<int>(std::min<int64_t>(width, class_depth));
  const int planes = packs_groups_singly ? 1 : shape.group_count();
  return p.map_pixels() * planes * Packer::stride_for(lanes) * bytes_of(DataType::f32);
}

int RouteRules::packed_width(const PoolProblem& p) const {
  for (int width = widest_packed; width >= narrowest_packed; width /= 2) {
    if (slab_bytes(p, width) <= slab_budget) return width;
  }
  return 0;
}

Route make_route(const RouteRules& rules, const PoolProblem& problem, Access access, int width) {
  const int64_t depth = rules.class_depth;
  Route route{.access = access,
              .output = rules.output_for(width),
              .width = width,
              .slabs = ceil_div(depth, width)};
  const auto rest = static_cast<int>(depth % width);
  if (depth >= width) route.whole = make_slab_code(rules, problem, route, width);
  if (rest > 0) route.rest = make_slab_code(rules, problem, route, rest);
  return route;
}

}  // namespace roikit
