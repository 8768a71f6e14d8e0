// Makes tensors in any format outside a call: for constants, for timing and for the tools.
#pragma once

#include "roikit/node.hpp"

namespace roikit::graph {

/// The host has an image as planes.
constexpr Layout host_layout(Layout layout) {
  return layout == Layout::rgba ? Layout::ncsp : layout;
}

/// A host tensor in another format, or the same tensor if it has that one.
Tensor converted(const Tensor& tensor, DataType type, Layout layout);

/// A planar host tensor's numbers in another type. It refuses a fraction for an integer type.
Tensor retyped(const Tensor& tensor, DataType type, std::string_view what);

/// `context` is for the format's device, or for any if that is the CPU.
Tensor allocated(const Shape& shape, const PortDesc& format, Context& context);
Tensor staged(const Tensor& host, const PortDesc& format, Context& context);
/// The tensor of a device on the host, or a host tensor itself.
Tensor on_host(const Tensor& tensor, Device device, Context& context);

/// Standard normal values, the same on every machine.
Tensor normal_tensor(const Shape& shape, std::uint64_t seed);

Context context_for(Device device);
/// The time that `device` takes for `work`.
double seconds_of(Context& context, Device device, const std::function<void()>& work);

}  // namespace roikit::graph
