// A host's own node: a 1x1 convolution in oneDNN, which offers the graph a choice of layouts.
#pragma once

#include <roikit/dnnl.hpp>
#include <roikit/roikit.hpp>

namespace example {

using namespace roikit;  // NOLINT(google-build-using-namespace)

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(const Tensor& weights, const PrimitiveDesc& desc) {
    // The weights are reordered once, into the form that oneDNN wants.
    const Shape& x = desc.input_shapes[0];
    const dnnl::memory::desc any({weights.shape()[0], x[1], 1, 1}, dnnl::memory::data_type::f32,
                                 dnnl::memory::format_tag::any);
    const auto chosen =
        describe(engine_, {x, DataType::f32, desc.layout}, any,
                 {{x[0], weights.shape()[0], x[2], x[3]}, DataType::f32, desc.layout});
    dnnl::memory planar = to_dnnl(weights, engine_);
    weights_ = {chosen.weights_desc(), engine_};
    dnnl::stream stream(engine_);
    dnnl::reorder(planar, weights_).execute(stream, planar, weights_);
    stream.wait();
  }

  // The map's size may change from call to call. oneDNN caches a primitive for each.
  void execute(const Call& call) const override {
    const TensorView &x = call.inputs[0], &y = call.outputs[0];
    dnnl::stream stream(engine_);
    dnnl::convolution_forward(describe(engine_, x.desc(), weights_.get_desc(), y.desc()))
        .execute(stream, {{DNNL_ARG_SRC, to_dnnl(x, engine_)},
                          {DNNL_ARG_WEIGHTS, weights_},
                          {DNNL_ARG_DST, to_dnnl(y, engine_)}});
    stream.wait();
  }

  static dnnl::convolution_forward::primitive_desc describe(const dnnl::engine& engine,
                                                            const TensorDesc& x,
                                                            const dnnl::memory::desc& weights,
                                                            const TensorDesc& y) {
    constexpr auto kind = dnnl::prop_kind::forward_inference;
    constexpr auto direct = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
    return {engine, kind, direct, to_dnnl(x), weights, to_dnnl(y), {1, 1}, {0, 0}, { 0, 0 }};
#else
    return {{kind, direct, to_dnnl(x), weights, to_dnnl(y), {1, 1}, {0, 0}, {0, 0}}, engine};
#endif
  }

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::memory weights_;
};

class Convolution final : public Node {
 public:
  /// `weights` are [output channels, input channels, 1, 1].
  explicit Convolution(const Tensor& weights)
      : Node("Convolution", {{"x"}}, {{"y"}}), weights_(weights) {}

 private:
  void check(Views inputs) const override {
    const Shape& x = inputs[0].shape();
    if (x.rank() != 4 || x[1] != weights_.shape()[1]) {
      throw Error(ErrorKind::invalid_value, "x has shape " + to_string(x) + "; the weights are " +
                                                to_string(weights_.shape()));
    }
  }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    const Shape& x = inputs[0].shape();
    return {x[0], weights_.shape()[0], x[2], x[3]};
  }

  std::vector<PrimitiveDesc> offer(Views inputs, const Options& options,
                                   std::vector<std::string>& /*declined*/) const override {
    const Layout blocked = system_info().isa == Isa::avx512 ? Layout::nChw16c : Layout::nChw8c;
    const auto products =
        static_cast<double>(output_shape(0, inputs).elements() * weights_.shape()[1]);
    std::vector<PrimitiveDesc> offers;
    for (const Layout layout : {blocked, Layout::nspc, Layout::ncsp}) {
      if (options.layout.value_or(layout) != layout) continue;
      const PortDesc port{DataType::f32, layout};
      const double microseconds = products / (layout == blocked ? 45e3 : 25e3);
      offers.push_back(
          {"onednn", Device::cpu, layout, layout, DataType::f32, {port}, {port}, {}, microseconds});
    }
    return offers;
  }

  std::unique_ptr<Kernel> make_kernel(const PrimitiveDesc& desc) const override {
    return std::make_unique<ConvolutionKernel>(weights_, desc);
  }

  Tensor weights_;
};

}  // namespace example
