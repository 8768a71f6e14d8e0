// Estimates the cycles of each route, to choose among them and to rank descriptors. An estimate is
// the amount of each kind of work, times its price in prices.hpp.
#pragma once

#include "nodes/pooling/cpu/routes.hpp"
#include "runtime/probe.hpp"

namespace roikit {

/// What some boxes of one image ask of it.
struct Demand {
  double boxes = 0;
  double taps = 0;   ///< Pixels read, over all bins.
  double reach = 0;  ///< The sum over boxes of the pixels that would be packed for each.
  /// For the window kernel, over the rows of bins: its steps, and the rows of pixels in them.
  double steps = 0, step_rows = 0;

  Demand& add(const Demand& other, double times) {
    return *this = {.boxes = boxes + times * other.boxes,
                    .taps = taps + times * other.taps,
                    .reach = reach + times * other.reach,
                    .steps = steps + times * other.steps,
                    .step_rows = step_rows + times * other.step_rows};
  }
};

/// A box's taps on one axis: how many, and how many pixels lie from the first to the last.
struct Extent {
  double taps, span;
};
double reach_of(const PoolShape& shape, const Extent& y, const Extent& x, int columns);

/// The sum of `demand_of(box)` over [0, boxes). Of many, it looks at some.
template <class DemandOf>
Demand sampled_demand(int64_t boxes, const DemandOf& demand_of) {
  // Looking at a box takes as long as pooling a small one.
  constexpr int64_t fewest_samples = 16, most_samples = 128, boxes_a_sample = 8;
  const int64_t step =
      ceil_div(boxes, std::clamp(boxes / boxes_a_sample, fewest_samples, most_samples));
  const double each_stands_for =
      static_cast<double>(boxes) / static_cast<double>(ceil_div(boxes, step));
  Demand sum;
  for (int64_t box = 0; box < boxes; box += step) sum.add(demand_of(box), each_stands_for);
  return sum;
}

struct RouteChoice {
  bool packs;     ///< Or else it takes the rules' unpacked route.
  double cycles;  ///< For all of a class's channels.
};

/// The cheaper of the unpacked route and the packed one of that width, if that is not 0. Packing
/// always comes before `Access::compacted`. `probe` may be null.
RouteChoice choose_route(const RouteRules& rules, int packed_width, const Demand& demand,
                         int64_t map_pixels, Probe* probe);

/// The cycles of the window route, which the rules must have.
double cycles_by_windows(const RouteRules& rules, const Demand& demand, int64_t map_pixels,
                         Probe* probe);

}  // namespace roikit
