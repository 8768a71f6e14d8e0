#include "runtime/host/target.hpp"

#include "base/types.hpp"

namespace roikit::host {
namespace {

std::int64_t channels_of(const Shape& shape) { return shape.rank() == 4 ? shape[1] : 0; }

}  // namespace

Device Target::device() const {
  return primitive_ != nullptr ? primitive_->desc().device : graph_->device();
}

std::size_t Target::inputs() const {
  return primitive_ != nullptr ? primitive_->desc().inputs.size() : graph_->inputs().size();
}

std::size_t Target::outputs() const {
  return primitive_ != nullptr ? primitive_->desc().outputs.size() : graph_->outputs().size();
}

TargetPort Target::input(std::size_t index) const {
  if (primitive_ != nullptr) {
    const Port& port = primitive_->node().input(index);
    const bool is_map = port.role == PortRole::features;
    return {.name = port.name,
            .format = primitive_->desc().inputs[index],
            .is_map = is_map,
            .channels = is_map ? channels_of(primitive_->desc().input_shapes[index]) : 0,
            .may_set_a_shape = port.role == PortRole::sizes};
  }
  const GraphPort& port = graph_->inputs()[index];
  // Anchors, and boxes for each class, have four axes too.
  return {.name = port.name,
          .format = port.format,
          .is_map = is_real(port.format.type) && port.shape.rank() == 4 && port.shape[3] != 4,
          .channels = channels_of(port.shape),
          .may_set_a_shape = is_index(port.format.type)};
}

TargetPort Target::output(std::size_t index) const {
  if (primitive_ != nullptr) {
    const Node& node = primitive_->node();
    const Port& port = node.outputs()[index];
    return {.name = port.name,
            .format = primitive_->desc().outputs[index],
            .counted_by = port.counted_by < static_cast<int>(outputs()) ? port.counted_by : -1,
            .is_internal = index >= Internals::engine_outputs(node),
            .is_mostly_zero = port.is_mostly_zero};
  }
  // A caller who asked for a count gets the capacity beside it.
  const std::vector<GraphPort>& ports = graph_->outputs();
  const GraphPort& port = ports[index];
  const bool count_is_added = port.counted_by >= 0 && ports[port.counted_by].is_added;
  return {.name = port.name,
          .format = port.format,
          .counted_by = count_is_added ? port.counted_by : -1,
          .is_internal = port.is_added};
}

bool Target::may_run_in_place() const {
  return primitive_ != nullptr && primitive_->node().outputs()[0].in_place;
}

TensorDesc Target::output_desc(std::size_t port, Views inputs) const {
  return primitive_ != nullptr ? primitive_->output_desc(port, inputs)
                               : graph_->output_desc(port, inputs);
}

void Target::add_output_views(Views inputs, std::pmr::vector<TensorView>& views) const {
  views.reserve(outputs());
  if (primitive_ == nullptr) {
    for (const TensorDesc& desc : graph_->output_descs(inputs)) views.emplace_back(nullptr, desc);
    return;
  }
  for (std::size_t i = 0; i < outputs(); ++i) views.emplace_back(nullptr, output_desc(i, inputs));
}

CompiledGraph::Scratch Target::scratch(Context& context, Views inputs) const {
  if (primitive_ == nullptr) return graph_->scratch(context, inputs);
  return {.bytes = primitive_->scratch_bytes(context, inputs), .host_bytes = 0};
}

void Target::execute(Context& context, Views inputs, Views outputs, Filler filler) const {
  if (primitive_ != nullptr) return primitive_->execute(context, inputs, outputs, filler);
  graph_->execute(context, inputs, outputs);
}

}  // namespace roikit::host
