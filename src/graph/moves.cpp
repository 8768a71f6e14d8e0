#include "src/graph/moves.hpp"

#include "roikit/reorder.hpp"
#include "runtime/context.hpp"
#include "src/graph/staging.hpp"

namespace roikit::graph {
namespace {

PortDesc on(Device device, const PortDesc& format) {
  return {format.type, host_layout(format.layout), device};
}

}  // namespace

// CUDA reorders faster than the host, and OpenCL does not reorder.
PortDesc made_from(const PortDesc& format, const PortDesc& origin) {
  if (format.device == Device::opencl) return on(Device::cpu, format);
  if (format.device == origin.device) return origin;
  if (origin.device == Device::cuda) return on(Device::cuda, format);
  const PortDesc arrived = on(format.device, origin);
  return format == arrived ? origin : arrived;
}

Move::Move(const Shape& shape, const PortDesc& from, const PortDesc& to, Isa max_isa) {
  if (from.device == to.device && from != to) {
    reorder_ = make_reorder({shape, from.type, from.layout}, to.type, to.layout,
                            {.device = to.device, .max_isa = max_isa});
    desc_ = reorder_->desc();
    return;
  }
  const Device device = std::max(from.device, to.device);
  const auto bytes = static_cast<double>(TensorDesc{shape, to.type, to.layout}.bytes());
  const double cost = device == Device::cpu      ? bytes / 8e3
                      : from.device == to.device ? 5 + bytes / 5e5
                                                 : 15 + bytes / 1e4;
  desc_ = {"copy", device, from.layout, to.layout, from.type, {from}, {to}, {shape}, cost};
}

void Move::execute(Context& context, const TensorView& from, const TensorView& to) const {
  if (reorder_)
    return reorder_->execute(desc_.device == Device::cpu ? context.host() : context, {from}, {to});
  if (from.shape().elements() == 0) return;
  Backend* backend = context.state().backend.get();
  if (desc_.device == Device::cpu) {
    std::copy_n(from.data<std::byte>(), from.desc().bytes(), to.data<std::byte>());
  } else if (desc_.inputs[0].device == Device::cpu) {
    backend->upload(from, to);
  } else {
    desc_.outputs[0].device == Device::cpu ? backend->download(from, to) : backend->copy(from, to);
  }
}

}  // namespace roikit::graph
