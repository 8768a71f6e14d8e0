// The ports that all pooling operators share, and how a call's tensors become a PoolProblem.
#pragma once

#include "nodes/pooling/problem.hpp"

namespace roikit {

/// A pooling node apart from its geometry.
struct PoolSignature {
  PoolShape shape;
  BoxFormat boxes;
  BadIndex bad_index;
  /// Output channels, where an attribute gives them; 0 if they follow from the input's.
  int64_t depth = 0;
  /// Deformable pooling's parts on each axis; 0 for an operator that takes no offsets.
  int parts = 0;
  /// For rotated boxes, the output's rows, which `shape` holds as one; otherwise 0.
  int rotated_rows = 0;

  std::vector<Port> input_ports() const;
  void check(Views inputs) const;
  /// Of `rois`.
  int columns() const;
  int64_t depth_for(int64_t channels) const {
    return depth > 0 ? depth : channels / shape.group_count();
  }
  Shape output_shape(int64_t rows, int64_t channels) const;
  /// With no outputs, or views without data, its shapes are still right.
  PoolProblem problem(Views inputs, Views outputs = {}) const;
  PoolProblem problem(const PrimitiveDesc& desc) const;
};

/// The kernel of a pooling node, which a pyramid also runs on each of its levels.
class PoolKernel : public Kernel {
 public:
  explicit PoolKernel(const PoolSignature& signature) : signature_(signature) {}

  const PoolSignature& signature() const { return signature_; }
  void check_values(Views inputs) const final;
  void execute(const Call& call) const override {
    run(call, signature_.problem(call.inputs, call.outputs));
  }
  /// It takes only the context, the threads and the scratch from `call`.
  virtual void run(const Call& call, const PoolProblem& problem) const = 0;

 protected:
  PoolSignature signature_;
};

/// The operator's cuda.cu defines this for its geometry.
template <class Geometry>
std::unique_ptr<Kernel> make_cuda_pool(const Geometry& geometry, const PoolSignature& signature,
                                       const std::string& label);

/// How many rows come before the count or the end of the list. It reads the indices on the host,
/// and refuses a bad one.
int64_t live_rows(const PoolProblem& problem);

}  // namespace roikit
