// The gradient call that goes with a pooling call.
#pragma once

#include "perf/cases/trial.hpp"
#include "tests/support/problems.hpp"

namespace roikit::test {

/// The reference's planar f32 outputs, with `argmax` if the node has it.
inline std::vector<Tensor> all_reference_outputs(const Node& node, const Inputs& inputs) {
  const Options plain{.layout = Layout::ncsp,
                      .precision = DataType::f32,
                      .max_isa = Isa::ref,
                      .optional_outputs = true};
  cases::Trial trial(node, node.descriptors(cases::descs_of(inputs), plain).front(), inputs, 1);
  trial.run();
  return trial.outputs();
}

inline Inputs maps_among(const Node& node, const Inputs& inputs) {
  Inputs maps;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (node.input(i).role == PortRole::features) maps.push_back(inputs[i]);
  }
  return maps;
}

/// With a drawn `grad_y`.
inline Problem gradient_of(const Node& forward, const Inputs& inputs) {
  const std::vector<Tensor> outputs = all_reference_outputs(forward, inputs);
  Problem problem{make_backward(forward), {normal(outputs[0].shape(), 7)}};
  std::vector<int64_t> sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (forward.input(i).role == PortRole::features) {
      sizes.insert(sizes.end(), inputs[i].shape().begin(), inputs[i].shape().end());
    } else {
      problem.inputs.push_back(inputs[i]);
    }
  }
  if (forward.op() == "RoiPool") problem.inputs.push_back(outputs[1]);
  const bool is_pyramid = forward.op() == "MultiLevelRoiAlign";
  problem.inputs.push_back(
      tensor_of(is_pyramid ? Shape{std::ssize(sizes) / 4, 4} : Shape{4}, sizes));
  return problem;
}

}  // namespace roikit::test
