#include "nodes/pooling/cpu/costs.hpp"

#include "jit/isa.hpp"

namespace roikit {
namespace {

// Cycles for eight f32 channels, fitted on a Zen 3 with AVX2. The unit is a tap that reads the
// cache.
namespace cycles {
constexpr double read_a_pixel = 4;  // from memory
constexpr double pack_a_pixel = 3.5, pack_a_pixel_by_detour = 14;
constexpr double write_a_bin = 3, write_a_bin_in_short_pieces = 8;
constexpr double copy_a_bin = 1;  // from one buffer in the cache to another
// These are for one channel. A bin with channels of its own finds them cold, and among other bins'
// channels, colder still.
constexpr double gather = 0.8, gather_from_own_planes = 1.6, gather_from_shared_lines = 2.5;
constexpr double compact = 4;
constexpr double write_into_a_shared_block = 15;  // by plain loops
}  // namespace cycles

// How much longer a direct tap takes where its pixels fall into few sets of a cache.
namespace slowness {
constexpr int distant_pixel_bytes = 2048, colliding_block_bytes = 64 << 10;
constexpr double distant_pixels = 1.2, colliding_blocks_of_8 = 3, colliding_blocks_of_16 = 1.5;
}  // namespace slowness

class Estimate {
 public:
  Estimate(const RouteRules& rules, const Demand& demand, int64_t map_pixels)
      : rules_(rules),
        demand_(demand),
        map_pixels_(map_pixels),
        bytes_(static_cast<int>(size_of(rules.type))),
        vectors_(static_cast<double>(ceil_div(rules.class_depth, 8)) *
                 jit::traits_of(rules.isa).relative_time) {}

  double packed(int width) const {
    const double pack =
        rules_.packs_by_detour ? cycles::pack_a_pixel_by_detour : cycles::pack_a_pixel;
    return vectors_ *
           (demand_.taps * waiting(width) + touched() * (read_a_pixel() + pack) + writing(width));
  }

  double unpacked() const {
    if (rules_.unpacked == Access::direct) return direct();
    double a_lane = rules_.unpacked == Access::compacted ? cycles::compact : cycles::gather;
    if (rules_.packs_groups_singly) a_lane = cycles::gather_from_own_planes;
    if (rules_.packs_by_detour && rules_.unpacked == Access::gathered)
      a_lane = cycles::gather_from_shared_lines;
    constexpr int lanes_a_tap_costs = 2;  // to find its pixel and its weight
    const double shared_blocks = rules_.unpacked_splits_blocks
                                     ? demand_.bins * static_cast<double>(rules_.class_depth) *
                                           cycles::write_into_a_shared_block
                                     : 0;
    return demand_.taps * static_cast<double>(rules_.class_depth + lanes_a_tap_costs) * a_lane +
           shared_blocks + vectors_ * (touched() * read_a_pixel() + writing(rules_.unpacked_width));
  }

 private:
  double direct() const {
    const int width = rules_.unpacked_width;
    const double reading = std::min(touched(), demand_.taps) * read_a_pixel();
    // Without lane masks, a last, partial vector has to be pieced together.
    const bool has_tail = !jit::traits_of(rules_.isa).has_lane_masks && rules_.class_depth % 4 != 0;
    return vectors_ * (demand_.taps * waiting(width) * conflicts() + reading + writing(width)) +
           (has_tail ? demand_.taps : 0);
  }

  double conflicts() const {
    const int block = block_of(rules_.layout);
    if (block != 0 && map_pixels_ * block * bytes_ % slowness::colliding_block_bytes == 0)
      return block == 8 ? slowness::colliding_blocks_of_8 : slowness::colliding_blocks_of_16;
    // bf16 makes up for distant pixels with half the loads.
    const bool are_distant = rules_.layout == Layout::nspc && rules_.type != DataType::bf16 &&
                             rules_.class_depth * bytes_ >= slowness::distant_pixel_bytes;
    return are_distant ? slowness::distant_pixels : 1;
  }

  // A narrow slab has few accumulators, and each tap waits for the one before. This many lanes hide
  // that wait, which is longer for a sum than for a maximum.
  double waiting(int width) const {
    const double enough_lanes = rules_.shape.reduce == jit::Reduce::max ? 12 : 32;
    const int64_t lanes =
        width < rules_.class_depth ? width : std::max<int64_t>(rules_.class_depth, 8);
    return std::max(1.0, enough_lanes / static_cast<double>(lanes));
  }

  // The distinct pixels that the boxes read, if they fall at random. A detour reads a pixel in
  // every group, if it reads it in any.
  double touched() const {
    const double planes = rules_.shape.group_count(),
                 area = static_cast<double>(map_pixels_) * planes;
    return area * -std::expm1(-demand_.reach * (rules_.packs_by_detour ? planes : 1) / area);
  }

  double of_f32() const { return bytes_ / 4.0; }
  double read_a_pixel() const { return cycles::read_a_pixel * of_f32(); }

  double writing(int width) const {
    const bool in_short_pieces = rules_.is_channels_last && width < rules_.class_depth &&
                                 width * bytes_ < RouteRules::streamed_piece;
    const double write =
        in_short_pieces ? cycles::write_a_bin_in_short_pieces : cycles::write_a_bin;
    // What is not streamed straight from registers is copied once, or twice by way of the stage.
    int copies = 0;
    if (!rules_.is_channels_last && rules_.out_block * bytes_ != cache_line)
      copies = rules_.out_block != 0 ? 1 : 2;
    return demand_.bins * (copies * cycles::copy_a_bin + write * of_f32());
  }

  const RouteRules& rules_;
  const Demand& demand_;
  int64_t map_pixels_;
  int bytes_;       // of an element
  double vectors_;  // of eight channels, weighted by the ISA's speed
};

}  // namespace

RouteChoice choose_route(const RouteRules& rules, int packed_width, const Demand& demand,
                         int64_t map_pixels) {
  const Estimate estimate(rules, demand, map_pixels);
  const double unpacked = estimate.unpacked();
  if (packed_width == 0) return {.packs = false, .cycles = unpacked};
  const double packed = estimate.packed(packed_width);
  // Scratch has room for a compacted box only where it has none for a slab.
  if (packed < unpacked || rules.unpacked == Access::compacted)
    return {.packs = true, .cycles = packed};
  return {.packs = false, .cycles = unpacked};
}

}  // namespace roikit
