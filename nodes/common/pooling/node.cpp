#include "nodes/common/pooling/node.hpp"

#include <algorithm>

#include "nodes/common/pooling/driver.hpp"
#include "nodes/common/pooling/footprint.hpp"

namespace roikit {
namespace {

class PoolNode final : public Operator {
 public:
  explicit PoolNode(PoolDefinition definition)
      : Operator(definition.op, definition.signature.input_ports(), {{"y", PortRole::features}},
                 definition.label),
        definition_(std::move(definition)) {}

  int64_t needed_bytes(Views inputs, DataType precision) const override {
    const int64_t unread = inputs[0].shape().elements() -
                           elements_read(*definition_.planner, signature().problem(inputs));
    return Operator::needed_bytes(inputs, precision) -
           unread * static_cast<int64_t>(size_of(precision));
  }

 private:
  const PoolSignature& signature() const { return definition_.signature; }

  void check(Views inputs) const override { signature().check(inputs); }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    return {inputs[1].shape()[0], signature().depth_for(inputs[0].shape()[1]),
            signature().shape.bins[axis_y], signature().shape.bins[axis_x]};
  }

  bool mixes_layouts() const override { return true; }

  std::vector<Implementation> implementations() const override {
    return cpu_implementations(
        VectorCode::generated,
        [this](Isa isa, const PrimitiveDesc& desc) {
          return isa == Isa::ref ? make_reference_pool(signature(), definition_.planner->scale,
                                                       definition_.reference)
                                 : make_jit_pool(isa, signature(), definition_.planner, desc);
        },
        definition_.on_devices);
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const PoolProblem problem = signature().problem(desc);
    if (desc.device == Device::cpu) return estimate_pool(isa, *definition_.planner, problem);
    const double outputs =
        static_cast<double>(problem.boxes * problem.depth) * signature().shape.bin_count();
    const bool planar = desc.layout == Layout::ncsp && signature().shape.grouping == Grouping::none;
    return device_cost(desc.device,
                       outputs * static_cast<double>(size_of(desc.precision) + (planar ? 4 : 0)));
  }

  PoolDefinition definition_;
};

}  // namespace

void add_opencl_bytes(PoolDefinition& definition, std::string_view source,
                      std::span<const std::byte> rule) {
  Implementation opencl{"opencl", Device::opencl, Isa::ref, {}};
  if constexpr (with_opencl) {
    opencl.make = [definition, source,
                   copy = std::vector(rule.begin(), rule.end())](const PrimitiveDesc& desc) {
      return make_opencl_pool(definition, source, copy, desc);
    };
  }
  opencl.why_not = [](const PrimitiveDesc& desc, Isa /*cap*/) -> std::string {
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
