// Estimates the cycles of each route, to choose among them and to rank descriptors.
#pragma once

#include "nodes/pooling/cpu/routes.hpp"

namespace roikit {

/// What some boxes of one image ask of it.
struct Demand {
  double taps = 0;   ///< Pixels read, over all bins.
  double reach = 0;  ///< The sum over boxes of the pixels that would be packed for each.
  double bins = 0;

  Demand& operator+=(const Demand& other) {
    return *this = {taps + other.taps, reach + other.reach, bins + other.bins};
  }
};

struct RouteChoice {
  bool packs;     ///< Or else it takes the rules' unpacked route.
  double cycles;  ///< For all of a class's channels.
};

/// The cheaper of the unpacked route and the packed one of that width, if that is not 0. Packing
/// always comes before `Access::compacted`.
RouteChoice choose_route(const RouteRules& rules, int packed_width, const Demand& demand,
                         int64_t map_pixels);

}  // namespace roikit
