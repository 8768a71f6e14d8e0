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
  if (format.type == DataType::f64 || origin.type == DataType::f64) {
    // Only the CPU reorders f64.
    const PortDesc on_host = on(Device::cpu, origin);
    if (format.device != Device::cpu) return on(Device::cpu, format);
    return format == on_host ? origin : on_host;
  }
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
  // Microseconds: a copy in the host's memory, one in a GPU's, or one over the bus between them.
  double cost = bytes / 8e3;
  if (device != Device::cpu) cost = from.device == to.device ? 5 + bytes / 5e5 : 15 + bytes / 1e4;
  desc_ = {.implementation = "copy",
           .device = device,
           .layout = from.layout,
           .out_layout = to.layout,
           .precision = from.type,
           .inputs = {from},
           .outputs = {to},
           .input_shapes = {shape},
           .cost = cost};
}

void Move::execute(Context& context, const TensorView& from, const TensorView& to) const {
  if (reorder_)
    return reorder_->execute(desc_.device == Device::cpu ? context.host() : context, {from}, {to});
  if (from.shape().elements() == 0) return;
  Backend* backend = state_of(context).backend.get();
  if (desc_.device == Device::cpu) {
    std::copy_n(from.data<std::byte>(), from.desc().bytes(), to.data<std::byte>());
  } else if (desc_.inputs[0].device == Device::cpu) {
    backend->upload(from, to);
  } else if (desc_.outputs[0].device == Device::cpu) {
    backend->download(from, to);
  } else {
    backend->copy(from, to);
  }
}

}  // namespace roikit::graph
