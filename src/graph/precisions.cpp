// Precision is never lowered unasked: a node may work in bf16 or f16 only if its options say so, or
// if all that it reads in its precision is no more exact than that. This goes through the nodes in
// order, and hands that knowledge from inputs to outputs.
#include "runtime/operator.hpp"
#include "src/graph/model.hpp"

namespace roikit::graph {
namespace {

using Types = std::vector<DataType>;

bool follows_the_precision(const ModelNode& node, const Port& port) {
  return node.unifies_reals || takes_precision(port.role);
}

Types precisions_open_to(const Model& model, const ModelNode& node) {
  if (node.options.precision && !node.unifies_reals) return {*node.options.precision};
  Types open{DataType::bf16, DataType::f16};
  bool has_such_an_input = false;
  for (std::size_t port = 0; port < node.reads.size(); ++port) {
    if (!follows_the_precision(node, node.node->input(port))) continue;
    has_such_an_input = true;
    const Types& exact_in = model.values[node.reads[port].value].exact_in;
    std::erase_if(open, [&](DataType type) { return std::ranges::count(exact_in, type) == 0; });
  }
  return has_such_an_input ? open : Types();
}

}  // namespace

void settle_precisions(Model& model, const Graph::State& graph) {
  for (Value& value : model.values) value.exact_in = {value.type};
  // A host that leaves an input's type free takes either.
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!graph.inputs[i].rule.type) model.values[i].exact_in = {DataType::bf16, DataType::f16};
  }
  for (ModelNode& node : model.nodes) {
    const Types open = precisions_open_to(model, node);
    const auto loses = [&](const PrimitiveDesc& desc) {
      const DataType type = node.unifies_reals ? desc.inputs[0].type : desc.precision;
      return size_of(type) < sizeof(float) && std::ranges::count(open, type) == 0;
    };
    // A host's node may have nothing else to offer.
    if (!std::ranges::all_of(node.descs, loses)) std::erase_if(node.descs, loses);
    for (std::size_t port = 0; port < node.writes.size(); ++port) {
      Value& value = model.values[node.writes[port]];
      if (is_real(value.type) && follows_the_precision(node, node.node->outputs()[port]))
        value.exact_in = node.options.out_precision ? Types{value.type} : open;
    }
  }
}

}  // namespace roikit::graph
