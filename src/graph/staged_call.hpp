// Runs one node while a graph is compiled, to fold it or to time it.
#pragma once

#include "src/graph/model.hpp"

namespace roikit::graph {

/// The node's inputs in the formats of a descriptor, from their values' data, and outputs for them.
class StagedCall {
 public:
  StagedCall(const Model& model, const ModelNode& node, const PrimitiveDesc& desc,
             Context& context);

  void run() { primitive_.execute(context_, inputs_, outputs_); }
  const Tensor& output(std::size_t port) const { return output_memory_[port]; }

 private:
  Primitive primitive_;
  Context& context_;
  std::vector<Tensor> input_memory_, output_memory_;
  std::vector<TensorView> inputs_, outputs_;
};

}  // namespace roikit::graph
