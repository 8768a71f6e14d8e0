// The window route, for planar bins that are plain rectangles. It reads them where they lie, with
// no taps, no packing and no stage. That wins where few channels share a plan, or where each plane
// serves just one bin.
#pragma once

#include "jit/windows.hpp"
#include "nodes/pooling/cpu/schedule.hpp"

namespace roikit {

class WindowRoute {
 public:
  /// The rules must have `window_lanes`. It refers to them and to the planner.
  WindowRoute(const RouteRules& rules, const Planner& planner);

  /// Whether the map's places fit the kernel's integers.
  bool fits(const PoolProblem& problem) const;
  /// What the boxes ask of each image, on average.
  Demand demand(const PoolProblem& problem, int64_t live) const;

  int64_t scratch_bytes(const PoolProblem& problem, int threads) const;
  void run(const Call& call, const PoolProblem& problem, int64_t live, double cycles) const;

 private:
  class Task;

  int sets_a_box() const { return rules_.shape.bins[axis_y] * lanes_.sets_a_row; }
  int64_t groups() const { return ceil_div(rules_.class_depth, lanes_.channels); }
  int64_t most_boxes_a_task(const PoolProblem& problem) const;
  int64_t sets_a_worker(const PoolProblem& problem) const;

  const RouteRules& rules_;
  const Planner& planner_;
  WindowLanes lanes_;
  jit::Function<jit::WindowArgs> whole_, rest_;  // for a group of channels, and a smaller last one
};

}  // namespace roikit
