#include "src/graph/staged_call.hpp"

#include "src/graph/staging.hpp"

namespace roikit::graph {

StagedCall::StagedCall(const Model& model, const ModelNode& node, const PrimitiveDesc& desc,
                       Context& context)
    : primitive_(node.node->create(desc)),
      context_(desc.device == Device::cpu ? context.host() : context) {
  const auto stage = [&](int value, const PortDesc& format) -> TensorView {
    return input_memory_.emplace_back(staged(model.values[value].data.value(), format, context));
  };
  for (std::size_t port = 0; port < node.reads.size(); ++port) {
    const Read& read = node.reads[port];
    TensorView& view = inputs_.emplace_back(stage(read.value, desc.inputs[port]));
    if (read.count != no_value)
      view =
          with_count(view, stage(read.count, format_of_count(model, read, desc)), read.count_kind);
  }
  for (std::size_t port = 0; port < node.writes.size(); ++port) {
    const Shape shape = primitive_.output_desc(port, inputs_).shape;
    outputs_.push_back(output_memory_.emplace_back(allocated(shape, desc.outputs[port], context)));
  }
}

}  // namespace roikit::graph
