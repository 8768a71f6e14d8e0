// A host's own node: a convolution in oneDNN, which offers the graph a choice of layouts.
#pragma once

#include <roikit/dnnl.hpp>
#include <roikit/roikit.hpp>

namespace example {

using namespace roikit;  // NOLINT(google-build-using-namespace)

/// What a layer with weights holds.
struct Layer {
  Tensor weights;  ///< [outputs, inputs, side, side] for a convolution, or else [outputs, inputs].
  Tensor bias{};   ///< [outputs], or without memory.
  bool relu = false;
  int stride = 1;

  dnnl::memory::desc bias_desc() const {
    return bias.data() == nullptr ? dnnl::memory::desc() : to_dnnl(bias.desc());
  }
  dnnl::primitive_attr activation() const {
    dnnl::post_ops after;
#if DNNL_VERSION_MAJOR >= 3
    if (relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
#else
    if (relu) after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
#endif
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    return attributes;
  }
  void run(const dnnl::primitive& primitive, const dnnl::memory& own_weights, const TensorView& x,
           const TensorView& y) const {
    const dnnl::engine engine = own_weights.get_engine();
    dnnl::stream stream(engine);
    primitive.execute(stream, {{DNNL_ARG_SRC, to_dnnl(x, engine)},
                               {DNNL_ARG_WEIGHTS, own_weights},
                               {DNNL_ARG_BIAS, {bias_desc(), engine, bias.data()}},
                               {DNNL_ARG_DST, to_dnnl(y, engine)}});
    stream.wait();
  }

  /// Of a convolution, which pads by half its side.
  Shape convolved(const Shape& x) const {
    return {x[0], weights.shape()[0], (x[2] - 1) / stride + 1, (x[3] - 1) / stride + 1};
  }
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Layer layer, const PrimitiveDesc& desc) : layer_(std::move(layer)) {
    // The weights are reordered once, into the form that oneDNN wants.
    const Shape& shape = layer_.weights.shape();
    const dnnl::memory::desc any({shape.begin(), shape.end()}, dnnl::memory::data_type::f32,
                                 dnnl::memory::format_tag::any);
    dnnl::memory planar = to_dnnl(layer_.weights, engine_);
    weights_ = {describe({desc.input_shapes[0], DataType::f32, desc.layout}, any).weights_desc(),
                engine_};
    dnnl::stream stream(engine_);
    dnnl::reorder(planar, weights_).execute(stream, planar, weights_);
    stream.wait();
  }

  // The map's size may change from call to call. oneDNN caches a primitive for each.
  void execute(const Call& call) const override {
    const TensorView& x = call.inputs[0];
    layer_.run(dnnl::convolution_forward(describe(x.desc(), weights_.get_desc())), weights_, x,
               call.outputs[0]);
  }

 private:
  dnnl::convolution_forward::primitive_desc describe(const TensorDesc& x,
                                                     const dnnl::memory::desc& weights) const {
    constexpr auto kind = dnnl::prop_kind::forward_inference;
    constexpr auto direct = dnnl::algorithm::convolution_direct;
    const dnnl::memory::desc y = to_dnnl(TensorDesc{layer_.convolved(x.shape), x.type, x.layout});
    const dnnl::memory::dims strides(2, layer_.stride), padding(2, layer_.weights.shape()[2] / 2);
#if DNNL_VERSION_MAJOR >= 3
    return {engine_, kind,    direct,  to_dnnl(x),         weights, layer_.bias_desc(), y,
            strides, padding, padding, layer_.activation()};
#else
    return {{kind, direct, to_dnnl(x), weights, layer_.bias_desc(), y, strides, padding, padding},
            layer_.activation(),
            engine_};
#endif
  }

  Layer layer_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::memory weights_;
};

class Convolution final : public Node {
 public:
  explicit Convolution(Layer layer)
      : Node("Convolution", {{"x"}}, {{"y"}}), layer_(std::move(layer)) {}

 private:
  void check(Views inputs) const override {
    const Shape& x = inputs[0].shape();
    if (x.rank() != 4 || x[1] != layer_.weights.shape()[1]) {
      throw Error(ErrorKind::invalid_value, "x has shape " + to_string(x) + "; the weights are " +
                                                to_string(layer_.weights.shape()));
    }
  }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    return layer_.convolved(inputs[0].shape());
  }

  std::vector<PrimitiveDesc> offer(Views inputs, const Options& options,
                                   std::vector<std::string>& /*declined*/) const override {
    const Layout blocked = system_info().isa == Isa::avx512 ? Layout::nChw16c : Layout::nChw8c;
    const Shape& weights = layer_.weights.shape();
    const auto products = static_cast<double>(output_shape(0, inputs).elements() * weights[1] *
                                              weights[2] * weights[3]);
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
    return std::make_unique<ConvolutionKernel>(layer_, desc);
  }

  Layer layer_;
};

}  // namespace example
