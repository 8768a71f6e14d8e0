#include "nodes/common/pooling/node.hpp"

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
    std::vector<Implementation> all =
        cpu_implementations(VectorCode::generated, [this](Isa isa, const PrimitiveDesc& desc) {
          return isa == Isa::ref ? make_reference_pool(signature(), definition_.planner->scale,
                                                       definition_.reference)
                                 : make_jit_pool(isa, signature(), definition_.planner, desc);
        });
    all.insert(all.begin(), definition_.on_devices.begin(), definition_.on_devices.end());
    return all;
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return estimate_pool(isa, *definition_.planner, signature().problem(desc));
  }

  PoolDefinition definition_;
};

}  // namespace

NodePtr make_pool_node(PoolDefinition definition) {
  return std::make_shared<PoolNode>(std::move(definition));
}

}  // namespace roikit
