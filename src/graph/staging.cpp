#include "src/graph/staging.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "layouts/memory.hpp"
#include "nodes/common/context.hpp"
#include "roikit/reorder.hpp"

namespace roikit::graph {

Tensor converted(const Tensor& tensor, DataType type, Layout layout) {
  return tensor.type() == type && tensor.layout() == layout ? tensor
                                                            : reorder(tensor, type, layout);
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
