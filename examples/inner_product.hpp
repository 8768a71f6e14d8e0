// A host's own node that honours a count: an inner product in oneDNN, with a row for each box.
#pragma once

#include "convolution.hpp"

namespace example {

class InnerProductKernel final : public Kernel {
 public:
  explicit InnerProductKernel(Layer layer) : layer_(std::move(layer)) {}

  // Only the rows before the count are worked out, and the others are filler.
  void execute(const Call& call) const override {
    const TensorView &x = call.inputs[0], &y = call.outputs[0];
    const std::int64_t rows = valid_rows(x), outputs = y.shape()[1];
    std::fill(y.data<float>() + rows * outputs, y.data<float>() + y.shape().elements(), 0.F);
    if (rows == 0) return;
    const TensorView from(x.data<float>(), {rows, layer_.weights.shape()[1]}),
        to(y.data<float>(), {rows, outputs});
    layer_.run(dnnl::inner_product_forward(describe(from.desc(), to.desc())),
               to_dnnl(layer_.weights, engine_), from, to);
  }

 private:
  static std::int64_t valid_rows(const TensorView& x) {
    const Count& count = x.count();
    if (count.kind == Count::Kind::none) return x.shape()[0];
    return count.type == DataType::i64 ? *static_cast<const std::int64_t*>(count.data)
                                       : *static_cast<const std::int32_t*>(count.data);
  }

  dnnl::inner_product_forward::primitive_desc describe(const TensorDesc& x,
                                                       const TensorDesc& y) const {
    constexpr auto kind = dnnl::prop_kind::forward_inference;
    const dnnl::memory::desc weights = to_dnnl(layer_.weights.desc());
#if DNNL_VERSION_MAJOR >= 3
    return {
        engine_, kind, to_dnnl(x), weights, layer_.bias_desc(), to_dnnl(y), layer_.activation()};
#else
    return {
        {kind, to_dnnl(x), weights, layer_.bias_desc(), to_dnnl(y)}, layer_.activation(), engine_};
#endif
  }

  Layer layer_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
};

class InnerProduct final : public Node {
 public:
  explicit InnerProduct(Layer layer)
      : Node("InnerProduct", {{.name = "x", .role = PortRole::reals, .takes_whole_count = true}},
             {{.name = "y", .role = PortRole::reals, .rows_of = 0}}),
        layer_(std::move(layer)) {}

 private:
  void check(Views inputs) const override {
    const Shape &x = inputs[0].shape(), &weights = layer_.weights.shape();
    if (x.rank() < 2 || x.elements() != x[0] * weights[1])
      throw Error(ErrorKind::invalid_value,
                  "x has shape " + to_string(x) + "; the weights are " + to_string(weights));
  }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    return {inputs[0].shape()[0], layer_.weights.shape()[0]};
  }

  std::vector<PrimitiveDesc> offer(Views inputs, const Options& /*options*/,
                                   std::vector<std::string>& /*declined*/) const override {
    constexpr double products_a_microsecond = 25e3;
    const auto products =
        static_cast<double>(inputs[0].shape().elements() * layer_.weights.shape()[0]);
    return {{.implementation = "onednn",
             .inputs = {{}},
             .outputs = {{}},
             .cost = products / products_a_microsecond}};
  }

  std::unique_ptr<Kernel> make_kernel(const PrimitiveDesc& /*desc*/) const override {
    return std::make_unique<InnerProductKernel>(layer_);
  }

  Layer layer_;
};

}  // namespace example
