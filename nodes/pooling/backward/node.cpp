#include "nodes/pooling/backward/node.hpp"

namespace roikit {
namespace {

class BackwardNode final : public Operator {
 public:
  BackwardNode(const std::string& forward_op, BackwardDefinition definition)
      : Operator(forward_op + "Backward", definition.signature.input_ports(),
                 definition.signature.output_ports(), definition.label),
        definition_(std::move(definition)) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    const Shape& map = sizes.map;
    const Shape y = signature().forward.output_shape(sizes.boxes, map[1]);
    std::vector<ExampleInput> inputs = example_inputs_of(definition_.levels[0], sizes);
    inputs[0] = {y};
    if (signature().takes_argmax)
      inputs.push_back({.shape = y, .holds = Holds::places, .classes = map[2] * map[3]});
    ExampleInput shapes{.shape = signature().pyramid ? Shape{signature().levels(), 4} : Shape{4},
                        .holds = Holds::integers};
    for (int level = 0; level < signature().levels(); ++level) {
      for (const int64_t size :
           {map[0], map[1], ceil_div(map[2], 1 << level), ceil_div(map[3], 1 << level)})
        shapes.numbers.push_back(static_cast<double>(size));
    }
    inputs.push_back(shapes);
    return inputs;
  }

 private:
  const BackwardSignature& signature() const { return definition_.signature; }

  void check(Views inputs) const override { signature().check(inputs); }
  Shape output_shape(std::size_t port, Views inputs) const override {
    return signature().map_shape(inputs, static_cast<int>(port));
  }
  bool mixes_layouts() const override { return true; }

  std::vector<Implementation> implementations() const override {
    const auto make = [this](Isa isa, const PrimitiveDesc& desc) {
      return isa == Isa::ref ? make_reference_backward(definition_)
                             : make_jit_backward(definition_, isa, desc);
    };
    return cpu_implementations(VectorCode::generated, make,
                               {cuda_implementation(definition_.on_cuda)});
  }

  // The maps' sizes are values, which a descriptor is listed without. So this goes by grad_y alone.
  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    // For each element of grad_y: with AVX2, and what a side adds that is not in its best layout.
    constexpr double nanoseconds = 1, for_a_transpose = 0.2;
    const bool has_groups = signature().forward.shape.grouping != Grouping::none;
    const int transposes =
        int{desc.layout == Layout::ncsp} + int{(desc.out_layout == Layout::ncsp) != has_groups};
    const auto elements = static_cast<double>(desc.input_shapes[0].elements());
    if (desc.device != Device::cpu) {
      return device_cost(
          desc.device, elements * (2 + transposes) * static_cast<double>(size_of(desc.precision)));
    }
    return 1 + elements * (nanoseconds + transposes * for_a_transpose) *
                   jit::traits_of(isa).relative_time / 1e3;
  }

  BackwardDefinition definition_;
};

}  // namespace

NodePtr make_backward_node(const std::string& forward_op, BackwardDefinition definition) {
  return std::make_shared<BackwardNode>(forward_op, std::move(definition));
}

}  // namespace roikit
