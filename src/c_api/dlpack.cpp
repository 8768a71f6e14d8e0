#include "src/c_api/dlpack.hpp"

#include <fmt/format.h>

#include <numeric>

#include "layouts/strides.hpp"
#include "runtime/context.hpp"

namespace roikit::c_api {
namespace {

using Steps = std::array<int64_t, Shape::max_rank>;

DataType type_of(const DLTensor& tensor) {
  const DLDataType t = tensor.dtype;
  const auto is = [&](int code, int bits) {
    return t.code == code && t.bits == bits && t.lanes == 1;
  };
  if (is(kDLFloat, 32) || is(kDLFloat, 16)) return t.bits == 32 ? DataType::f32 : DataType::f16;
  if (is(kDLInt, 32) || is(kDLInt, 64)) return t.bits == 32 ? DataType::i32 : DataType::i64;
  if (is(kDLBfloat, 16)) return DataType::bf16;
  fail_as(ErrorKind::invalid_type,
          "its DLPack type has code {}, {} bits and {} lanes; must be f32, bf16, f16, i32 or i64",
          t.code, t.bits, t.lanes);
}

Device device_of(const DLTensor& tensor) {
  constexpr int cuda_managed = 13;  // older headers lack it
  const int type = tensor.device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return Device::cpu;
  if (type == kDLCUDA || type == cuda_managed) return Device::cuda;
  if (type == kDLOpenCL) return Device::opencl;
  fail_as(ErrorKind::unsupported, "its DLPack device type is {}; must be the CPU, CUDA or OpenCL",
          type);
}

Shape shape_of(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    fail("its ndim is {}, and its shape {}", tensor.ndim, static_cast<void*>(tensor.shape));
  return Shape(std::span(tensor.shape, tensor.ndim));
}

Steps dense_steps(const Shape& shape, Layout layout) {
  if (layout == Layout::nspc)
    return {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
  Steps steps{};
  int64_t step = 1;
  for (int axis = shape.rank(); axis-- > 0; step *= shape[axis]) steps.at(axis) = step;
  return steps;
}

Steps steps_of(const DLTensor& tensor, const Shape& shape) {
  Steps steps = dense_steps(shape, Layout::ncsp);
  if (tensor.strides != nullptr) std::copy_n(tensor.strides, shape.rank(), steps.begin());
  return steps;
}

bool lies_as(const DLTensor& tensor, const Shape& shape, Layout layout) {
  const Steps steps = steps_of(tensor, shape), wanted = dense_steps(shape, layout);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && steps.at(axis) != wanted.at(axis)) return shape.elements() == 0;
  }
  return true;
}

// Each axis must step over all that the finer ones span.
bool may_overlap_itself(const Shape& shape, const Steps& steps) {
  std::vector<std::pair<double, double>> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1)
      axes.emplace_back(std::abs(static_cast<double>(steps.at(axis))), shape[axis]);
  }
  std::sort(axes.begin(), axes.end());
  double span = 0;
  for (const auto& [step, size] : axes) {
    if (step <= span) return true;
    span += step * (size - 1);
  }
  return false;
}

char* start_of(const DLTensor& tensor) {
  return tensor.data == nullptr ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset;
}

void copy_elements(const DLTensor& tensor, const Tensor& dense, bool to_dense) {
  const Shape shape = shape_of(tensor);
  const Steps steps = steps_of(tensor, shape), packed = dense_steps(shape, dense.layout());
  const auto size = static_cast<int64_t>(size_of(dense.type()));
  Steps at{};
  char *there = start_of(tensor), *here = dense.data<char>();
  for (int64_t left = shape.elements(); left > 0; --left) {
    to_dense ? std::memcpy(here, there, size) : std::memcpy(there, here, size);
    for (int axis = shape.rank(); axis-- > 0;) {
      const bool wraps = ++at.at(axis) == shape[axis];
      const int64_t moved = wraps ? 1 - std::exchange(at.at(axis), 0) : 1;
      there += moved * steps.at(axis) * size;
      here += moved * packed.at(axis) * size;
      if (!wraps) break;
    }
  }
}

// The lowest address of a tensor's bytes, and the one after its highest.
std::pair<const char*, const char*> extent_of(const DLTensor& tensor) {
  const Shape shape = shape_of(tensor);
  const Steps steps = steps_of(tensor, shape);
  const auto size = static_cast<int64_t>(size_of(type_of(tensor)));
  const char *low = start_of(tensor), *high = low + size;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t reach = (shape[axis] - 1) * steps.at(axis) * size;
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

std::vector<const char*> addresses_of(const DLTensor& tensor) {
  const Shape shape = shape_of(tensor);
  const Steps steps = steps_of(tensor, shape);
  std::vector<const char*> all{start_of(tensor)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (steps.at(axis) == 0) continue;
    const std::size_t before = all.size();
    const int64_t step = steps.at(axis) * static_cast<int64_t>(size_of(type_of(tensor)));
    for (std::size_t i = 0; i < before * (shape[axis] - 1); ++i) all.push_back(all[i] + step);
  }
  return all;
}

// Views may interleave and yet be apart, like two columns of one table.
bool share_memory(const DLTensor& a, const DLTensor& b) {
  if (a.data == nullptr || b.data == nullptr) return false;
  if (shape_of(a).elements() == 0 || shape_of(b).elements() == 0) return false;
  const auto [a_low, a_high] = extent_of(a);
  const auto [b_low, b_high] = extent_of(b);
  if (a_high <= b_low || b_high <= a_low) return false;
  std::vector<const char*> in_a = addresses_of(a);
  std::sort(in_a.begin(), in_a.end());
  const std::size_t a_size = size_of(type_of(a)), b_size = size_of(type_of(b));
  return std::ranges::any_of(addresses_of(b), [&](const char* element) {
    const auto next = std::upper_bound(in_a.begin(), in_a.end(), element - a_size);
    return next != in_a.end() && *next < element + b_size;
  });
}

bool is_same_view(const DLTensor& a, const DLTensor& b) {
  const Shape shape = shape_of(a);
  return start_of(a) == start_of(b) && type_of(a) == type_of(b) && shape == shape_of(b) &&
         steps_of(a, shape) == steps_of(b, shape);
}

}  // namespace

Found find_format(const DLTensor& tensor, std::string_view what) {
  return within(what, [&] {
    const Shape shape = shape_of(tensor);
    const bool last = shape.rank() == 4 && !lies_as(tensor, shape, Layout::ncsp) &&
                      lies_as(tensor, shape, Layout::nspc);
    return Found{{shape, type_of(tensor), last ? Layout::nspc : Layout::ncsp}, device_of(tensor)};
  });
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the stack memory is the pool's
BoundCall::BoundCall(const roikit_call* call) : call_(checked(call, "call")) {
  if (call_.input_count > 0) given(call_.inputs, "call.inputs");
  if (call_.output_count > 0) given(call_.outputs, "call.outputs");
}

void BoundCall::add_input(std::string_view what, const PortDesc& format, int64_t channels,
                          bool reads) {
  const std::size_t index = inputs_.size();
  const TensorView view =
      within(what, [&] { return bind(call_.inputs[index], format, channels, reads, false); });
  inputs_.push_back(view.counted(call_.counts == nullptr ? nullptr : call_.counts[index]));
}

void BoundCall::add_output(std::string_view what, const PortDesc& format, int64_t channels) {
  outputs_.push_back(within(
      what, [&] { return bind(call_.outputs[outputs_.size()], format, channels, false, true); }));
}

TensorView BoundCall::bind(const DLTensor& tensor, const PortDesc& format, int64_t channels,
                           bool reads, bool writes) {
  const Shape shape = shape_of(tensor);
  TensorDesc desc{shape, type_of(tensor), format.layout};
  if (device_of(tensor) != format.device)
    fail("it is on {}; must be on {}", name(device_of(tensor)), name(format.device));
  if (format.device == Device::opencl && tensor.byte_offset != 0)
    fail("its byte_offset is {}; must be 0 with OpenCL", tensor.byte_offset);
  if (const int block = block_of(format.layout); block != 0) {
    if (shape.rank() != 5 || shape[1] != ceil_div(channels, block) || shape[4] != block) {
      fail("it has shape {}; in {} it must be [N, {}, H, W, {}]", to_string(shape),
           name(format.layout), ceil_div(channels, block), block);
    }
    desc.shape = {shape[0], channels, shape[2], shape[3]};
  } else if (format.layout != Layout::ncsp && shape.rank() != 4) {
    fail("it has shape {}; in {} it must be [N, C, H, W]", to_string(shape), name(format.layout));
  }
  if (format.layout == Layout::rgba || lies_as(tensor, shape, format.layout))
    return {start_of(tensor), desc};

  const Steps steps = steps_of(tensor, shape);
  const std::span strides(steps.data(), shape.rank());
  if (format.device != Device::cpu) {
    fail_as(ErrorKind::unsupported,
            "it has shape {} and strides [{}]; on {} it must be dense in {}", to_string(shape),
            fmt::join(strides, ", "), name(format.device), name(format.layout));
  }
  if (writes && may_overlap_itself(shape, steps)) {
    fail("it has shape {} and strides [{}]; an output's elements must be apart", to_string(shape),
         fmt::join(strides, ", "));
  }
  if (!reads && !writes) return {nullptr, desc};
  given(static_cast<char*>(tensor.data), "its data");
  const Copy& copy = copies_.emplace_back(Copy{&tensor, Tensor(desc), writes});
  if (reads) copy_elements(tensor, copy.dense, true);
  return copy.dense;
}

void BoundCall::check(const Context& context, bool in_place) const {
  const std::span inputs(call_.inputs, call_.input_count);
  const std::span outputs(call_.outputs, call_.output_count);
  if (context.device() == Device::cuda) {
    const int own = context.state().backend->device_id();
    for (const auto& [side, tensors] : {std::pair("inputs", inputs), {"outputs", outputs}}) {
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        const DLDevice& device = tensors[i].device;
        if (device.device_type == kDLCUDA && device.device_id != own)
          fail("call.{}[{}] has device_id {}; must be {}, the context's", side, i, device.device_id,
               own);
      }
    }
  }
  if (copies_.empty()) return;  // the primitive or the graph sees every tensor as it is
  const auto meet = [](const DLTensor& a, const DLTensor& b) {
    return device_of(a) == Device::cpu && device_of(b) == Device::cpu && share_memory(a, b);
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (in_place && i == 0 && j == 0 && is_same_view(outputs[0], inputs[0])) continue;
      if (meet(outputs[i], inputs[j]))
        fail("call.outputs[{}] overlaps call.inputs[{}]; they must be apart", i, j);
    }
    for (std::size_t j = 0; j < i; ++j) {
      if (meet(outputs[i], outputs[j]))
        fail("call.outputs[{}] overlaps call.outputs[{}]; they must be apart", i, j);
    }
  }
}

void BoundCall::finish() {
  for (const Copy& copy : copies_) {
    if (copy.is_output) copy_elements(*copy.strided, copy.dense, false);
  }
}

}  // namespace roikit::c_api
