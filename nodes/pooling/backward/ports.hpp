// The ports of the pooling gradients.
//
// A call is described as the forward call that it is the transpose of: a PoolProblem whose `y` is
// the gradient that is read, and whose `x` is the one that is written.
#pragma once

#include "nodes/pooling/multi_level_roi_align/levels.hpp"
#include "nodes/pooling/ports.hpp"

namespace roikit {

/// The inputs are `grad_y`, the forward node's boxes, `argmax` if it is taken, and the maps'
/// shapes.
struct BackwardSignature {
  PoolSignature forward;
  bool takes_argmax = false;
  std::optional<LevelRule> pyramid{};

  int levels() const { return pyramid ? pyramid->levels : 1; }
  std::vector<Port> input_ports() const;
  std::vector<Port> output_ports() const;
  void check(Views inputs) const;
  /// Reads it from the last input, and refuses one that does not fit the others.
  Shape map_shape(Views inputs, int level) const;
  PoolProblem problem(Views inputs, int level, Views outputs = {}) const;
};

inline void* written_gradient(const PoolProblem& p) { return const_cast<void*>(p.x); }

/// RoiPool's `argmax`, which is planar.
struct Places {
  const void* data;
  DataType type;
  int64_t of_a_box;

  explicit Places(Views inputs)
      : data(inputs[inputs.size() - 2].data()),
        type(inputs[inputs.size() - 2].type()),
        of_a_box(inputs[0].shape()[1] * inputs[0].shape()[2] * inputs[0].shape()[3]) {}

  ROIKIT_HOST_DEVICE int64_t at(int64_t row, int64_t i) const {
    return load_integer(data, type, row * of_a_box + i);
  }
};

class BackwardKernel : public Kernel {
 public:
  explicit BackwardKernel(const BackwardSignature& signature) : signature_(signature) {}

  void check_values(Views inputs) const final;

 protected:
  /// The problem of a level. In a pyramid, `levels` is what `assign_levels` has filled.
  PoolProblem problem_of(const Call& call, int level, const signed char* levels) const;
  void assign_levels(const Call& call, signed char* levels) const;

  BackwardSignature signature_;
};

}  // namespace roikit
