#include "src/cases/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "layouts/strides.hpp"
#include "nodes/common/operator.hpp"

namespace roikit::cases {
namespace {

Tensor converted(const Tensor& tensor, DataType type, Layout layout) {
  return tensor.type() == type && tensor.layout() == layout ? tensor
                                                            : reorder(tensor, type, layout);
}

// Calls `body(bytes, size)` on the padding of each pixel.
template <class Body>
void for_padding(const TensorView& tensor, const Body& body) {
  if (block_of(tensor.layout()) == 0) return;
  const Shape& shape = tensor.shape();
  const Strides strides = Strides::of(tensor.desc());
  const auto element = static_cast<int64_t>(size_of(tensor.type()));
  const int64_t size = (padded_channels(tensor.layout(), shape[1]) - shape[1]) * element;
  for (int64_t n = 0; n < shape[0] && size > 0; ++n) {
    for (int64_t pixel = 0; pixel < shape[2] * shape[3]; ++pixel) {
      body(tensor.data<char>() + strides.at(n, shape[1], pixel) * element, size);
    }
  }
}

}  // namespace

std::vector<TensorDesc> descs_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorDesc> descs;
  descs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) descs.push_back(tensor.desc());
  return descs;
}

std::string describe(const PrimitiveDesc& desc) {
  return fmt::format("{} {} {}>{}", desc.implementation, name(desc.precision), name(desc.layout),
                     name(desc.out_layout));
}

Tensor to_planar(const Tensor& tensor) {
  return is_real(tensor.type()) ? converted(tensor, DataType::f32, Layout::ncsp) : tensor;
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
      context_(threads > 0 ? Context::with_threads(threads) : Context()) {
  for (std::size_t i = 0; i < planar.size(); ++i) {
    inputs_.push_back(converted(planar[i], desc.inputs[i].type, desc.inputs[i].layout));
    poison_padding(inputs_.back());
  }
  input_views_.assign(inputs_.begin(), inputs_.end());
  for (std::size_t i = 0; i < desc.outputs.size(); ++i) {
    poison(outputs_.emplace_back(primitive_.output_desc(i, input_views_)));
  }
  output_views_.assign(outputs_.begin(), outputs_.end());
}

double Trial::run(int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call)
    primitive_.execute(context_, input_views_, output_views_);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<Tensor> Trial::planar_outputs() const {
  std::vector<Tensor> planar;
  for (const Tensor& output : outputs()) planar.push_back(to_planar(output));
  return planar;
}

std::vector<Tensor> reference_outputs(const Node& node, const std::vector<Tensor>& planar,
                                      DataType precision, int threads) {
  std::vector<Tensor> rounded = planar;
  for (std::size_t i = 0; i < planar.size(); ++i) {
    if (takes_precision(node.inputs()[i].role)) {
      rounded[i] = to_planar(converted(planar[i], precision, Layout::ncsp));
    }
  }
  const Options plain{Layout::ncsp, Layout::ncsp, DataType::f32, Device::cpu, Isa::ref};
  Trial trial(node, node.descriptors(descs_of(rounded), plain).front(), rounded, threads);
  trial.run();
  return trial.planar_outputs();
}

}  // namespace roikit::cases
