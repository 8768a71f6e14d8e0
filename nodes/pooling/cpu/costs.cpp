#include "nodes/pooling/cpu/costs.hpp"

#include <numeric>

#include "jit/isa.hpp"
#include "jit/x86/stream.hpp"
#include "nodes/pooling/cpu/prices.hpp"

namespace roikit {
namespace {

// Of reads at random among so many bytes, those that the second cache does not have.
double share_missed(double bytes) {
  constexpr double second_cache = 512 << 10;
  return bytes > second_cache ? 1 - second_cache / bytes : 0;
}

// The work of one route. Call one of `packed`, `unpacked` and `by_windows`.
class Estimate {
 public:
  Estimate(const RouteRules& rules, const Demand& demand, int64_t map_pixels, Probe* probe)
      : rules_(rules),
        demand_(demand),
        map_pixels_(map_pixels),
        probe_(probe),
        bytes_(static_cast<int>(size_of(rules.type))),
        depth_(static_cast<double>(rules.class_depth)),
        bins_(demand.boxes * rules.shape.bin_count()),
        vectors_(static_cast<double>(ceil_div(rules.class_depth, 8)) *
                 (rules.class_depth > 8 ? jit::traits_of(rules.isa).relative_time : 1)) {}

  double packed(int width) {
    add_taps(width);
    add_reading(touched());
    add_rereading(Work::reread_pixel, width, sizeof(float));
    add(rules_.packs_by_detour ? Work::pack_pixel_by_detour : Work::pack_pixel,
        vectors_ * touched());
    if (rules_.packs_by_detour)
      add(Work::detour_to_memory,
          vectors_ * touched() *
              share_missed(touched() * std::min<double>(width, depth_) * sizeof(float)));
    add_plans_and_bins(width);
    return cycles("packed");
  }

  double unpacked() {
    add_plans_and_bins(rules_.unpacked_width);
    if (rules_.unpacked == Access::direct) return direct();
    const bool compacts = rules_.unpacked == Access::compacted;
    Work a_lane = compacts ? Work::compact : Work::gather;
    if (rules_.packs_groups_singly) a_lane = Work::gather_from_own_planes;
    if (rules_.packs_by_detour && !compacts) a_lane = Work::gather_from_shared_lines;
    constexpr int lanes_a_tap_costs = 2;  // to find its pixel and its weight
    add(a_lane, demand_.taps * (depth_ + lanes_a_tap_costs));
    // In planes a tile shares a line. Otherwise a line holds just one of the lanes, or all of them.
    const bool is_planar = rules_.layout == Layout::ncsp;
    const double lines =
        (is_planar ? touched() / TouchedMap::tile : std::min(touched(), demand_.taps)) *
        (is_planar || rules_.packs_by_detour ? depth_ : vectors_);
    add(Work::gather_line, lines * share_missed(lines * cache_line));
    if (rules_.unpacked_splits_blocks) add(Work::write_into_shared_block, bins_ * depth_);
    add_reading(touched());
    return cycles(compacts ? "compacted" : "gathered");
  }

  double by_windows() {
    const WindowLanes lanes = rules_.window_lanes.value();
    const double sets = demand_.boxes * rules_.shape.bins[axis_y] * lanes.sets_a_row,
                 groups = std::ceil(depth_ / lanes.channels);
    add(Work::window_box, demand_.boxes);
    add(Work::window_set, sets);
    add(Work::window_start, sets * groups);
    add(Work::window_step, demand_.steps * lanes.sets_a_row * groups);
    add(Work::window_load, demand_.step_rows * lanes.sets_a_row * lanes.columns * depth_);
    add_reading(touched());
    return cycles("windows");
  }

 private:
  void add(Work kind, double amount) { work_[static_cast<std::size_t>(kind)] += amount; }

  double cycles(std::string_view route) const {
    const double sum = std::inner_product(work_.begin(), work_.end(), prices.begin(), 0.0);
    return probe_ == nullptr ? sum : probe_->weigh(route, work_, sum);
  }

  double direct() {
    constexpr int distant_pixel_bytes = 2048, colliding_block_bytes = 64 << 10;
    const double taps = vectors_ * demand_.taps;
    const int block = block_of(rules_.layout);
    add_taps(rules_.unpacked_width);
    if (bytes_ == 2) add(Work::narrow_tap, taps);
    if (block != 0 && map_pixels_ * block * bytes_ % colliding_block_bytes == 0)
      add(block == 8 ? Work::colliding_tap_of_8 : Work::colliding_tap_of_16, taps);
    // bf16 makes up for distant pixels with half the loads.
    if (block == 0 && rules_.type != DataType::bf16 && depth_ * bytes_ >= distant_pixel_bytes)
      add(Work::distant_tap, taps);
    if (!jit::traits_of(rules_.isa).has_lane_masks && rules_.class_depth % 4 != 0)
      add(Work::partial_tap, demand_.taps);
    add_reading(std::min(touched(), demand_.taps));
    add_rereading(block == 0 ? Work::reread_pixel_of_nspc : Work::reread_pixel,
                  rules_.unpacked_width, bytes_);
    return cycles("direct");
  }

  // A narrow slab has few accumulators, and each tap waits for the one before. `enough_lanes` hide
  // that wait, which is longer for a sum than for a maximum.
  void add_taps(int width) {
    const double enough_lanes = rules_.shape.reduce == jit::Reduce::max ? 12 : 32;
    const double lanes = width < depth_ ? width : std::max(depth_, 8.0);
    add(Work::tap, vectors_ * demand_.taps);
    add(Work::waiting_tap, vectors_ * demand_.taps * std::max(0.0, enough_lanes / lanes - 1));
  }

  // The distinct pixels that the boxes read, if they fall at random. A detour reads a pixel in
  // every group, if it reads it in any.
  double touched() const {
    const double planes = rules_.shape.group_count(),
                 area = static_cast<double>(map_pixels_) * planes;
    return area * -std::expm1(-demand_.reach * (rules_.packs_by_detour ? planes : 1) / area);
  }

  void add_reading(double pixels) {
    constexpr double cached_bytes = 8 << 20;  // a core's share of the last cache
    const double bytes = pixels * depth_ * bytes_;
    add(bytes < cached_bytes ? Work::read_cached_pixel : Work::read_pixel,
        bytes / (8 * sizeof(float)));
  }

  void add_rereading(Work kind, int width, int bytes) {
    const double planes =
        rules_.shape.grouping == Grouping::per_bin ? rules_.shape.group_count() : 1;
    const double slab = touched() / planes * std::min<double>(width, depth_) * bytes;
    add(kind, vectors_ * std::min(demand_.reach, demand_.taps) * bytes / sizeof(float) *
                  share_missed(slab));
  }

  void add_plans_and_bins(int width) {
    const PoolShape& shape = rules_.shape;
    add(Work::plan_box, demand_.boxes);
    add(Work::plan_bin,
        shape.bins_apart ? 2 * bins_ : demand_.boxes * (shape.bins[axis_y] + shape.bins[axis_x]));
    const int group =
        std::min(width, jit::PoolConfig::accumulators * jit::vector_lanes(rules_.isa));
    add(Work::start_bin, bins_ * std::ceil(depth_ / group));

    if (shape.grouping == Grouping::per_bin) add(Work::select_lane, depth_ * shape.bin_count());
    add_writing(width);
  }

  void add_writing(int width) {
    const auto bytes = static_cast<int>(size_of(rules_.out_type));
    const double output_bytes = bins_ * static_cast<double>(rules_.stored_depth) * bytes;
    Work write = output_bytes < streaming_threshold ? Work::write_cached_bin : Work::write_bin;
    if (write == Work::write_bin && rules_.is_channels_last && width < depth_ &&
        width * bytes < RouteRules::streamed_piece)
      write = Work::write_bin_in_short_pieces;
    add(write, output_bytes / (8 * sizeof(float)));
    const bool has_groups =
        rules_.shape.grouping == Grouping::per_bin && rules_.shape.group_count() > 1;
    if (rules_.is_channels_last && has_groups) add(Work::write_bin_of_group, vectors_ * bins_);
    // What is not streamed straight from registers is copied once, or twice by way of the stage.
    if (rules_.is_channels_last || rules_.out_block * bytes == cache_line) return;
    add(Work::copy_bin, vectors_ * bins_ * (rules_.out_block != 0 ? 1 : 2));
    if (has_groups) add(Work::copy_bin_of_group, vectors_ * bins_);
  }

  const RouteRules& rules_;
  const Demand& demand_;
  int64_t map_pixels_;
  Probe* probe_;
  int bytes_;  // of an element of the input
  double depth_, bins_;
  double vectors_;  // of eight channels, weighted by the ISA's speed
  std::array<double, prices.size()> work_{};
};

}  // namespace

// Rows are packed singly, and columns in whole tiles.
double reach_of(const PoolShape& shape, const Extent& y, const Extent& x, int columns) {
  const double tiled_columns = x.taps + columns * TouchedMap::tile;
  if (shape.grouping != Grouping::none) return y.taps * tiled_columns;
  return std::min(y.taps, y.span + 1) * std::min(tiled_columns, x.span + TouchedMap::tile);
}

RouteChoice choose_route(const RouteRules& rules, int packed_width, const Demand& demand,
                         int64_t map_pixels, Probe* probe) {
  const auto estimate = [&] { return Estimate(rules, demand, map_pixels, probe); };
  // Scratch has room for a compacted box only where it has none for a slab.
  if (packed_width != 0 && rules.unpacked == Access::compacted)
    return {.packs = true, .cycles = estimate().packed(packed_width)};
  const double unpacked = estimate().unpacked(),
               packed = packed_width == 0 ? INFINITY : estimate().packed(packed_width);
  return {.packs = packed < unpacked, .cycles = std::min(packed, unpacked)};
}

double cycles_by_windows(const RouteRules& rules, const Demand& demand, int64_t map_pixels,
                         Probe* probe) {
  return Estimate(rules, demand, map_pixels, probe).by_windows();
}

}  // namespace roikit
