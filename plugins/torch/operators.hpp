// The two sets of kernels that the plugin gives PyTorch's dispatcher.
#pragma once

#include <string_view>

#include "plugins/torch/abi.hpp"

namespace roikit::torch {

/// The kernel of `torch.ops.roikit.<name>`, or null. python/roikit/_torch/operators.py has their
/// schemas.
BoxedKernel own_kernel(std::string_view name);

/// The kernel that stands in for that of `torch.ops.torchvision.<name>`, or null if there is none
/// for those arguments. They are a letter each: Tensor, float, int or bool.
BoxedKernel drop_in_kernel(std::string_view name, std::string_view arguments);

/// While it is off, those pass every call on to torchvision's.
void switch_drop_in(bool on);
/// The same for one thread.
void step_aside_on_this_thread();
std::uint64_t calls_served(std::string_view name, bool reset);
/// For torchvision's own kernel, whose exception the dispatcher's C interface would swallow.
void note_torchvisions_error(const char* message);

}  // namespace roikit::torch
