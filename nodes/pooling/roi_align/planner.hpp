// RoiAlign's planner. The usual average of one or two samples a side is planned in vectors, with no
// branch that depends on a box. It gives the very taps that the geometry's `taps` does.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

class RoiAlignPlanner final : public GeometryPlanner<RoiAlignGeometry> {
 public:
  explicit RoiAlignPlanner(const RoiAlignGeometry& geometry);

  int64_t capacity(int axis, const int* pixels) const override;
  Streams plan(const PoolProblem& problem, int64_t row, int of_class, jit::Tap* out) const override;

 private:
  bool plans_in_vectors_;
};

}  // namespace roikit
