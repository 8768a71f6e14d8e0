#include "src/graph/staging.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "base/elements.hpp"
#include "base/fail.hpp"
#include "base/memory.hpp"
#include "roikit/reorder.hpp"
#include "runtime/context.hpp"

namespace roikit::graph {

Tensor converted(const Tensor& tensor, DataType type, Layout layout) {
  if (tensor.type() == type && tensor.layout() == layout) return tensor;
  const Primitive primitive = make_reorder(tensor.desc(), type, layout);
  Tensor to(primitive.output_desc(0, {tensor}));
  Context context = Context::with_threads(1);  // the host has given no threads for this
  primitive.execute(context, {tensor}, {to});
  return to;
}

Tensor retyped(const Tensor& tensor, DataType type, std::string_view what) {
  if (is_real(tensor.type()) && is_real(type)) return converted(tensor, type, Layout::ncsp);
  if (tensor.type() == type) return tensor;
  Tensor to({tensor.shape(), type});
  const double limit = type == DataType::i32 ? 0x1p31 : 0x1p63;
  for (int64_t i = 0; i < tensor.shape().elements(); ++i) {
    const double value = is_real(tensor.type())
                             ? double{load_real(tensor.data(), tensor.type(), i)}
                             : static_cast<double>(load_integer(tensor.data(), tensor.type(), i));
    if (is_real(type)) {
      store_real(to.data(), type, i, static_cast<float>(value));
      continue;
    }
    if (value != std::floor(value) || value < -limit || value >= limit)
      fail("{} holds {}; must hold whole numbers that fit {}", what, value, name(type));
    store_integer(to.data(), type, i, static_cast<int64_t>(value));
  }
  return to;
}

Tensor allocated(const Shape& shape, const PortDesc& format, Context& context) {
  const TensorDesc desc{shape, format.type, format.layout};
  return format.device == Device::cpu ? Tensor(desc) : context.state().backend->allocate(desc);
}

Tensor staged(const Tensor& host, const PortDesc& format, Context& context) {
  Tensor ready = converted(host, format.type, host_layout(format.layout));
  if (format.device == Device::cpu) return ready;
  Tensor copy = allocated(host.shape(), format, context);
  context.state().backend->upload(ready, copy);
  return copy;
}

Tensor on_host(const Tensor& tensor, Device device, Context& context) {
  if (device == Device::cpu) return tensor;
  Tensor copy({tensor.shape(), tensor.type(), host_layout(tensor.layout())});
  context.state().backend->download(tensor, copy);
  return copy;
}

Tensor normal_tensor(const Shape& shape, std::uint64_t seed) {
  check_stored_size("a random tensor", shape);
  Tensor tensor({shape});
  // Box and Muller's method, since the standard leaves normal_distribution's values open.
  std::mt19937_64 random(seed);
  auto* values = tensor.data<float>();
  for (std::int64_t i = 0; i < shape.elements(); i += 2) {
    const std::uint64_t bits = random();
    const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
    const float angle =
        static_cast<float>(bits & 0xffffff) * (std::numbers::pi_v<float> * 0x1p-23F);
    values[i] = radius * std::cos(angle);
    if (i + 1 < shape.elements()) values[i + 1] = radius * std::sin(angle);
  }
  return tensor;
}

Context context_for(Device device) {
  return device == Device::cpu    ? Context()
         : device == Device::cuda ? Context::for_cuda()
                                  : Context::for_opencl();
}

double seconds_of(Context& context, Device device, const std::function<void()>& work) {
  return device == Device::cpu ? host_seconds_of(work) : context.state().backend->seconds_of(work);
}

}  // namespace roikit::graph
