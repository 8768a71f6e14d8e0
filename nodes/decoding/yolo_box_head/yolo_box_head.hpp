// YoloBoxHead, as the other files of this folder see it.
#pragma once

#include "base/arithmetic.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// Each anchor has `fields` channels: x, y, width, height, objectness and the classes. Width and
/// height get exp, and all others the sigmoid.
constexpr bool is_size_field(int field) { return field == 2 || field == 3; }

std::unique_ptr<Kernel> make_yolo_head_kernel(Isa isa, int fields, const PrimitiveDesc& desc);

std::unique_ptr<Kernel> make_cuda_yolo_head(int fields);

}  // namespace roikit
