#include "nodes/pooling/node.hpp"

#include <algorithm>

#include "nodes/pooling/cpu/driver.hpp"
#include "nodes/pooling/cpu/footprint.hpp"
#include "nodes/pooling/vote.hpp"

namespace roikit {
namespace {

std::vector<Port> output_ports(const PoolDefinition& definition) {
  std::vector<Port> ports{{.name = "y", .rows_of = 1}};
  if (definition.with_argmax)
    ports.push_back({.name = "argmax", .role = PortRole::integers, .optional = true, .rows_of = 1});
  return ports;
}

class PoolNode final : public Operator {
 public:
  explicit PoolNode(PoolDefinition definition)
      : Operator(definition.op, definition.signature.input_ports(), output_ports(definition),
                 definition.label),
        definition_(std::move(definition)) {}

  int64_t needed_bytes(Views inputs, DataType precision) const override {
    const int64_t unread = inputs[0].shape().elements() -
                           elements_read(*definition_.planner, signature().problem(inputs));
    return Operator::needed_bytes(inputs, precision) -
           unread * static_cast<int64_t>(size_of(precision));
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return example_inputs_of(definition_, sizes);
  }

  NodePtr backward(const std::string& label) const override {
    const std::string why = definition_.votes ? "vote is on" : definition_.why_no_backward;
    if (!why.empty()) fail_as(ErrorKind::unsupported, "{}, which has no gradient", why);
    return definition_.backward ? definition_.backward(definition_, label) : nullptr;
  }

 private:
  const PoolSignature& signature() const { return definition_.signature; }

  void check(Views inputs) const override { signature().check(inputs); }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    if (definition_.votes)
      return {inputs[1].shape()[0], signature().depth_for(inputs[0].shape()[1]), 1, 1};
    return signature().output_shape(inputs[1].shape()[0], inputs[0].shape()[1]);
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return port == 0 ? desc.precision : DataType::i32;
  }

  bool mixes_layouts() const override { return true; }
  bool widens() const override { return true; }

  std::vector<Implementation> implementations() const override {
    std::vector<Implementation> all = implementations_of(definition_);
    for (Implementation& one : all) {
      one.make = [this, pool = one.make, isa = one.isa](const PrimitiveDesc& desc) {
        if (definition_.votes) return with_vote(pool(before_vote(desc)));
        if (desc.outputs.size() == 1) return pool(desc);
        return desc.device == Device::cpu ? definition_.with_argmax(isa, desc)
                                          : definition_.with_argmax_on_cuda(desc);
      };
    }
    return all;
  }
  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return cost_of(definition_, definition_.votes ? before_vote(desc) : desc, isa);
  }

  PoolDefinition definition_;
};

}  // namespace

std::vector<ExampleInput> example_inputs_of(const PoolDefinition& d, const ExampleSizes& sizes) {
  using Holds = ExampleInput::Holds;
  const Shape& map = sizes.map;
  const auto extent = [&](int axis) {
    return d.takes_fractions ? 1 : static_cast<double>(map[axis]) / d.in_f64.scale;
  };
  const bool apart = d.signature.boxes == BoxFormat::separate_indices;
  std::vector<ExampleInput> inputs{
      {map},
      {.shape = {sizes.boxes, d.signature.columns()},
       .holds = d.signature.rotated_rows > 0 ? Holds::rotated_boxes : Holds::corners,
       .height = extent(2),
       .width = extent(3),
       .images = apart ? 0 : map[0]}};
  if (apart)
    inputs.push_back({.shape = {sizes.boxes}, .holds = Holds::image_indices, .images = map[0]});
  return inputs;
}

std::vector<Implementation> implementations_of(const PoolDefinition& d) {
  const auto make = [&d](Isa isa, const PrimitiveDesc& desc) {
    if (isa != Isa::ref) return make_jit_pool(isa, d.signature, d.planner, desc);
    if (desc.precision == DataType::f64) return make_reference_pool(d.signature, d.in_f64);
    return make_reference_pool(d.signature, d.in_f32);
  };
  return cpu_implementations(VectorCode::generated, make, d.on_devices);
}

double cost_of(const PoolDefinition& d, const PrimitiveDesc& desc, Isa isa) {
  const PoolProblem problem = d.signature.problem(desc);
  if (desc.device == Device::cpu) return estimate_pool(isa, *d.planner, problem);
  const double outputs =
      static_cast<double>(problem.boxes * problem.depth) * d.signature.shape.bin_count();
  const bool planar = desc.layout == Layout::ncsp && d.signature.shape.grouping == Grouping::none;
  return device_cost(desc.device,
                     outputs * static_cast<double>(size_of(desc.precision) + (planar ? 4 : 0)));
}

void add_opencl_bytes(PoolDefinition& definition, std::string_view source,
                      std::span<const std::byte> rule) {
  Implementation opencl{"opencl", Device::opencl, Isa::ref, {}};
  if constexpr (with_opencl) {
    opencl.make = [definition, source,
                   copy = std::vector(rule.begin(), rule.end())](const PrimitiveDesc& desc) {
      return make_opencl_pool(definition, source, copy, desc);
    };
  }
  opencl.why_not = [boxes = definition.signature.boxes](const PrimitiveDesc& desc,
                                                        Isa /*cap*/) -> std::string {
    if (boxes == BoxFormat::no_index) return "boxes must name their image";
    if (desc.outputs.size() > 1) return "it gives no argmax";
    if (desc.inputs[1].type == DataType::f64) return "boxes may not be f64";
    const bool image = desc.layout == Layout::rgba;
    if (image != (desc.out_layout == Layout::rgba))
      return "x and y must both be images, or neither";
    const auto is_bf16_image = [](const PortDesc& port) {
      return port.layout == Layout::rgba && port.type == DataType::bf16;
    };
    return std::any_of(desc.inputs.begin(), desc.inputs.end(), is_bf16_image)
               ? "no image holds bf16"
               : "";
  };
  opencl.layouts.push_back(Layout::rgba);
  definition.on_devices.push_back(std::move(opencl));
}

NodePtr make_pool_node(PoolDefinition definition) {
  return std::make_shared<PoolNode>(std::move(definition));
}

}  // namespace roikit
