// The boxes of one map of a gradient call on the CPU: in the order of their images and rows, each
// with the pixels that it can reach, and as far as there is room with its plan.
#pragma once

#include "base/carver.hpp"
#include "nodes/pooling/backward/ports.hpp"
#include "nodes/pooling/cpu/planner.hpp"

namespace roikit {

/// Pixels are those of the planner's virtual map.
struct FiledBox {
  enum class Plan : int32_t {
    stored,
    made_again,  ///< By each task that needs it.
    none,        ///< It has an `argmax`, or is too large for a plan.
  };

  int32_t image, row;
  Window pixels{};
  Window x_taps{};  ///< The range of their indices.
  Plan plan = Plan::none;
  Streams streams{};
};

class FiledBoxes {
 public:
  /// Only lays out the memory. With no planner, boxes follow their `argmax`.
  FiledBoxes(Carver& carver, const Planner* planner, const PoolProblem& p, int threads);

  /// Returns false if `argmax` has an entry that is neither -1 nor a pixel.
  bool file(const Call& call, Isa isa, float scale);

  std::span<const FiledBox> of_image(int64_t image) const;
  int64_t size() const { return size_; }
  /// One that is made again lasts until this worker asks for another.
  Streams plan_of(const FiledBox& box, int worker) const;

 private:
  void list_in_order(int64_t live, float scale);
  void place_plans();
  void plan(FiledBox& box, int worker) const;

  const Planner* planner_;
  const PoolProblem& p_;
  int64_t size_ = 0, room_of_a_plan_ = 0, room_ = 0;
  FiledBox* boxes_;
  jit::Tap *stored_, *of_workers_;
};

}  // namespace roikit
