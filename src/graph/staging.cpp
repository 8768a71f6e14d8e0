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
namespace {

double number_at(const Tensor& tensor, int64_t index) {
  switch (traits_of(tensor.type()).kind) {
    case NumberKind::real: return load_real<double>(tensor.data(), tensor.type(), index);
    case NumberKind::signed_integer:
      return static_cast<double>(load_integer(tensor.data(), tensor.type(), index));
    case NumberKind::unsigned_integer:
    case NumberKind::truth: break;
  }
  return tensor.data<std::uint8_t>()[index];
}

// The least whole number that a type holds, and the one after its largest.
std::pair<double, double> range_of(DataType type) {
  const double values = std::ldexp(1, static_cast<int>(8 * size_of(type)));
  switch (traits_of(type).kind) {
    case NumberKind::signed_integer: return {-values / 2, values / 2};
    case NumberKind::unsigned_integer: return {0, values};
    case NumberKind::truth: return {0, 2};
    case NumberKind::real: break;
  }
  return {-INFINITY, INFINITY};
}

}  // namespace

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
  const auto [least, end] = range_of(type);
  for (int64_t i = 0; i < tensor.shape().elements(); ++i) {
    const double value = number_at(tensor, i);
    if (is_real(type)) {
      store_real<double>(to.data(), type, i, value);
      continue;
    }
    if (value != std::floor(value) || value < least || value >= end)
      fail("{} holds {}; must hold whole numbers that fit {}", what, value, name(type));
    if (is_index(type)) {
      store_integer(to.data(), type, i, static_cast<int64_t>(value));
    } else {
      to.data<std::uint8_t>()[i] = static_cast<std::uint8_t>(value);
    }
  }
  return to;
}

Tensor allocated(const Shape& shape, const PortDesc& format, Context& context) {
  const TensorDesc desc{shape, format.type, format.layout};
  return format.device == Device::cpu ? Tensor(desc) : state_of(context).backend->allocate(desc);
}

Tensor staged(const Tensor& host, const PortDesc& format, Context& context) {
  Tensor ready = converted(host, format.type, host_layout(format.layout));
  if (format.device == Device::cpu) return ready;
  Tensor copy = allocated(host.shape(), format, context);
  state_of(context).backend->upload(ready, copy);
  return copy;
}

Tensor on_host(const Tensor& tensor, Device device, Context& context) {
  if (device == Device::cpu) return tensor;
  Tensor copy({tensor.shape(), tensor.type(), host_layout(tensor.layout())});
  state_of(context).backend->download(tensor, copy);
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
  if (device == Device::cpu) return {};
  return device == Device::cuda ? Context::for_cuda() : Context::for_opencl();
}

double seconds_of(Context& context, Device device, const std::function<void()>& work) {
  return device == Device::cpu ? host_seconds_of(work)
                               : state_of(context).backend->seconds_of(work);
}

}  // namespace roikit::graph
