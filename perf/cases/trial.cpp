#include "perf/cases/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/fail.hpp"
#include "layouts/strides.hpp"
#include "runtime/context.hpp"
#include "runtime/host/cut.hpp"
#include "runtime/operator.hpp"
#include "runtime/primitive.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

using graph::converted;
using graph::host_layout;

// Calls `body(bytes, size)` on the padding of each pixel.
template <class Body>
void for_padding(const TensorView& tensor, const Body& body) {
  if (block_of(tensor.layout()) == 0) return;
  const Shape& shape = tensor.shape();
  const Strides strides = Strides::of(tensor.desc());
  const auto element = static_cast<int64_t>(size_of(tensor.type()));
  const int64_t size = (padded_channels(tensor.layout(), shape[1]) - shape[1]) * element;
  if (size == 0) return;
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t pixel = 0; pixel < shape[2] * shape[3]; ++pixel) {
      body(tensor.data<char>() + strides.at(n, shape[1], pixel) * element, size);
    }
  }
}

// Trials share a device's context, since that holds the OpenCL programs which it has built.
std::shared_ptr<Context> context_for(Device device, int threads) {
  if (device == Device::cpu)
    return std::make_shared<Context>(threads > 0 ? Context::with_threads(threads) : Context());
  thread_local auto& contexts =
      *new std::map<Device, std::shared_ptr<Context>>;  // outlives the drivers
  std::shared_ptr<Context>& context = contexts[device];
  if (!context) context = std::make_shared<Context>(graph::context_for(device));
  return context;
}

}  // namespace

std::vector<TensorDesc> descs_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorDesc> descs;
  descs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) descs.push_back(tensor.desc());
  return descs;
}

std::vector<PrimitiveDesc> descriptors_on(List<Device> devices, const Node& node, Descs inputs,
                                          Options options) {
  if (options.device) return node.descriptors(inputs, options);
  std::vector<PrimitiveDesc> all;
  std::string why_none;
  for (const Device device : devices) {
    if (device != Device::cpu && !device_info(device).usable) continue;
    options.device = device;
    try {
      const std::vector<PrimitiveDesc> own = node.descriptors(inputs, options);
      all.insert(all.end(), own.begin(), own.end());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      why_none += fmt::format("{}{}", why_none.empty() ? "" : "; ", error.what());
    }
  }
  if (all.empty()) fail_as(ErrorKind::unsupported, "{}", why_none);
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.cost < b.cost; });
  return all;
}

std::string describe(const PrimitiveDesc& desc) {
  return fmt::format("{} {} {}>{}", desc.implementation, name(desc.precision), name(desc.layout),
                     name(desc.out_layout));
}

Tensor to_planar(const Tensor& tensor) {
  if (!is_real(tensor.type())) return tensor;
  return converted(tensor, tensor.type() == DataType::f64 ? DataType::f64 : DataType::f32,
                   Layout::ncsp);
}

Tensor valid_rows(const std::vector<Tensor>& outputs, std::size_t port, int counted_by) {
  const TensorView rows =
      host::valid_rows(std::vector<TensorView>(outputs.begin(), outputs.end()), port, counted_by);
  return {rows.desc(), {std::make_shared<Tensor>(outputs[port]), rows.data()}};
}

std::vector<Tensor> as_the_engine_gives(const Node& node, const std::vector<Tensor>& outputs) {
  std::vector<Tensor> given;
  given.reserve(outputs.size());
  for (std::size_t i = 0; i < Internals::engine_outputs(node); ++i)
    given.push_back(valid_rows(outputs, i, node.outputs()[i].counted_by));
  return given;
}

void poison(const TensorView& tensor) { std::memset(tensor.data(), 0xff, tensor.desc().bytes()); }

void poison_padding(const TensorView& tensor) {
  for_padding(tensor, [](char* bytes, int64_t size) { std::memset(bytes, 0xff, size); });
}

bool padding_is_zero(const TensorView& tensor) {
  bool zero = true;
  for_padding(tensor, [&](const char* bytes, int64_t size) {
    zero = zero && std::count(bytes, bytes + size, 0) == size;
  });
  return zero;
}

Trial::Trial(const Node& node, const PrimitiveDesc& desc, const std::vector<Tensor>& planar,
             int threads)
    : primitive_(node.create(desc)),
      context_(context_for(desc.device, threads)),
      backend_(state_of(*context_).backend.get()) {
  for (std::size_t i = 0; i < planar.size(); ++i) {
    const PortDesc& port = desc.inputs[i];
    const Tensor input = converted(planar[i], port.type, host_layout(port.layout));
    poison_padding(input);
    inputs_.push_back(graph::staged(input, port, *context_));
  }
  input_views_.assign(inputs_.begin(), inputs_.end());
  for (std::size_t i = 0; i < desc.outputs.size(); ++i) {
    const TensorDesc wanted = primitive_.output_desc(i, input_views_);
    poison(
        outputs_.emplace_back(TensorDesc{wanted.shape, wanted.type, host_layout(wanted.layout)}));
    device_outputs_.push_back(graph::staged(outputs_.back(), desc.outputs[i], *context_));
  }
  output_views_.assign(device_outputs_.begin(), device_outputs_.end());
}

Trial::Trial(const Node& node, const PrimitiveDesc& desc, const Trial& other, int threads)
    : Trial(other) {
  primitive_ = node.create(desc);
  context_ = context_for(desc.device, threads);
  for (const Tensor& output : outputs_) poison(output);
}

bool Trial::can_lend_to(const PrimitiveDesc& desc) const {
  const PrimitiveDesc& own = primitive_.desc();
  return desc.device == Device::cpu && desc.inputs == own.inputs && desc.outputs == own.outputs;
}

double Trial::run(int calls) {
  const auto work = [&] {
    for (int call = 0; call < calls; ++call)
      primitive_.execute(*context_, input_views_, output_views_);
  };
  const double seconds = graph::seconds_of(*context_, context_->device(), work);
  context_->synchronize();
  return seconds;
}

const std::vector<Tensor>& Trial::outputs() const {
  if (backend_ == nullptr) return outputs_;
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    backend_->download(device_outputs_[i], outputs_[i]);
  return outputs_;
}

std::vector<Tensor> Trial::planar_outputs() const {
  std::vector<Tensor> planar;
  for (const Tensor& output : outputs()) planar.push_back(to_planar(output));
  return planar;
}

std::vector<Tensor> rounded_inputs(const Node& node, const std::vector<Tensor>& planar,
                                   DataType precision) {
  std::vector<Tensor> rounded = planar;
  for (std::size_t i = 0; i < planar.size(); ++i) {
    if (takes_precision(node.input(i).role)) {
      rounded[i] = to_planar(converted(planar[i], precision, Layout::ncsp));
    }
  }
  return rounded;
}

std::vector<Tensor> reference_outputs(const Node& node, const std::vector<Tensor>& planar,
                                      DataType precision, int threads) {
  const std::vector<Tensor> rounded = rounded_inputs(node, planar, precision);
  const Options plain{.layout = Layout::ncsp,
                      .out_layout = Layout::ncsp,
                      .precision = DataType::f32,
                      .device = Device::cpu,
                      .max_isa = Isa::ref};
  Trial trial(node, node.descriptors(descs_of(rounded), plain).front(), rounded, threads);
  trial.run();
  return trial.planar_outputs();
}

}  // namespace roikit::cases
