// The cycles that each kind of work takes in the pooling routes. perf/fit_costs.py measures them,
// and prints this table. It is of a Zen 3 with AVX2. Other ISAs scale the vector work by their
// `relative_time`. The prices are fitted together, so one may hold some of another's cost.
#pragma once

#include <array>

namespace roikit {

// clang-format off
#define ROIKIT_POOLING_PRICES(PRICE) \
  PRICE(tap, 0.98) /* A tap of eight channels, from a cache */ \
  PRICE(waiting_tap, 0.52) /* What a tap loses where its slab has too few accumulators */ \
  PRICE(narrow_tap, 0.16) /* What widening a tap from 16 bits adds */ \
  PRICE(distant_tap, 0.53) /* What it adds where pixels are 2 KiB apart, and share few sets of a cache */ \
  PRICE(colliding_tap_of_8, 0.97) /* The same where blocks of 8 are a multiple of 64 KiB apart */ \
  PRICE(colliding_tap_of_16, 0.37) /* And blocks of 16 */ \
  PRICE(partial_tap, 0.73) /* Piecing a last, partial vector together, without lane masks */ \
  PRICE(read_cached_pixel, 0.15) /* Eight f32 channels of a pixel, at their first use, of a map that fits a cache */ \
  PRICE(read_pixel, 0.06) /* The same from memory */ \
  PRICE(reread_pixel_of_nspc, 1.44) /* Once more for each box, where a slab outgrows the second cache */ \
  PRICE(reread_pixel, 1.29) /* The same in blocks, or in a packed slab */ \
  PRICE(pack_pixel, 5.82) /* Packing them */ \
  PRICE(pack_pixel_by_detour, 3.31) /* Packing them by way of planes */ \
  PRICE(detour_to_memory, 2.16) /* What that adds where the slab outgrows the second cache */ \
  PRICE(start_bin, 5.88) /* The loops of a bin, in each group of vectors */ \
  PRICE(select_lane, 8.34) /* Finding a channel of a group, to gather it or to pack it */ \
  PRICE(write_cached_bin, 0.05) /* Eight f32 channels of a bin, of an output that fits a cache */ \
  PRICE(write_bin, 0.5) /* The same to memory */ \
  PRICE(write_bin_in_short_pieces, 32.3) /* The same, in pieces too short to be streamed */ \
  PRICE(copy_bin, 1.47) /* From one buffer in the cache to another */ \
  PRICE(copy_bin_of_group, 20.12) /* What that adds where the stage holds all boxes */ \
  PRICE(write_bin_of_group, 20.28) /* What a bin adds that goes to its place among those of other groups */ \
  PRICE(write_into_shared_block, 17.61) /* One channel, by plain loops */ \
  PRICE(gather, 1.04) /* One channel of a tap */ \
  PRICE(gather_from_own_planes, 1.29) /* The same where each bin has its own channels, and finds them cold */ \
  PRICE(gather_from_shared_lines, 0.59) /* And among other bins' channels, colder still */ \
  PRICE(gather_line, 2.3) /* A cache line for one channel, where the lines in use outgrow the second cache */ \
  PRICE(compact, 4) /* One channel of a tap, by plain loops */ \
  PRICE(plan_box, 188.51) /* Ordering a box, and handing it to the kernel */ \
  PRICE(plan_bin, 33.83) /* One bin of one axis */ \
  PRICE(window_box, 150.85) /* Ordering a box for the window kernel */ \
  PRICE(window_set, 99.73) /* Making a set of windows */ \
  PRICE(window_start, 11.41) /* Running a set, in one group of channels */ \
  PRICE(window_step, 7.73) /* Turning and adding a step */ \
  PRICE(window_load, 0.99) /* One row of a step, in one lane */
// clang-format on

#define ROIKIT_KIND(kind, cycles) kind,
enum class Work { ROIKIT_POOLING_PRICES(ROIKIT_KIND) };
#undef ROIKIT_KIND

#define ROIKIT_CYCLES(kind, cycles) double{cycles},
inline constexpr std::array prices{ROIKIT_POOLING_PRICES(ROIKIT_CYCLES)};
#undef ROIKIT_CYCLES

}  // namespace roikit
