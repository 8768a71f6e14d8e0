#include "runtime/host/foreign.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace roikit::host {
namespace {

// Older headers lack these.
constexpr int complex_code = 5, bool_code = 6, cuda_managed = 13;

Device device_of(int type) {
  if (type == kDLCPU || type == kDLCUDAHost) return Device::cpu;
  if (type == kDLCUDA || type == cuda_managed) return Device::cuda;
  if (type == kDLOpenCL) return Device::opencl;
  fail_as(ErrorKind::unsupported, "its DLPack device type is {}; must be the CPU, CUDA or OpenCL",
          type);
}

Steps dense_steps(const Shape& shape, Layout layout) {
  if (layout == Layout::nspc)
    return {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
  Steps steps{};
  int64_t step = 1;
  for (int axis = shape.rank(); axis-- > 0; step *= shape[axis]) steps.at(axis) = step;
  return steps;
}

int64_t element_bytes(const Foreign& tensor) {
  return ceil_div(int64_t{tensor.dtype.bits} * tensor.dtype.lanes, 8);
}

// The lowest address of a tensor's bytes, and the one after its highest.
std::pair<const char*, const char*> extent_of(const Foreign& tensor) {
  const char *low = tensor.data, *high = low + element_bytes(tensor);
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    const int64_t reach = (tensor.shape[axis] - 1) * tensor.steps.at(axis) * element_bytes(tensor);
    low += std::min<int64_t>(reach, 0);
    high += std::max<int64_t>(reach, 0);
  }
  return {low, high};
}

std::vector<const char*> addresses_of(const Foreign& tensor) {
  std::vector<const char*> all{tensor.data};
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    if (tensor.steps.at(axis) == 0) continue;
    const std::size_t before = all.size();
    const int64_t step = tensor.steps.at(axis) * element_bytes(tensor);
    for (std::size_t i = 0; i < before * (tensor.shape[axis] - 1); ++i)
      all.push_back(all[i] + step);
  }
  return all;
}

}  // namespace

DLDataType dlpack_type_of(DataType type) {
  const auto with_code = [&](int code) {
    return DLDataType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)),
                      1};
  };
  switch (traits_of(type).kind) {
    case NumberKind::real: return with_code(type == DataType::bf16 ? kDLBfloat : kDLFloat);
    case NumberKind::signed_integer: return with_code(kDLInt);
    case NumberKind::unsigned_integer: return with_code(kDLUInt);
    case NumberKind::truth: break;
  }
  return with_code(bool_code);
}

Foreign Foreign::of(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    fail("its ndim is {}, and its shape {}", tensor.ndim, static_cast<void*>(tensor.shape));
  Foreign own{.data = tensor.data == nullptr ? nullptr
                                             : static_cast<char*>(tensor.data) + tensor.byte_offset,
              .shape = Shape(std::span(tensor.shape, tensor.ndim)),
              .dtype = tensor.dtype,
              .device = device_of(tensor.device.device_type),
              .gpu = tensor.device.device_type == kDLCUDA ? tensor.device.device_id : -1};
  if (own.device == Device::opencl && tensor.byte_offset != 0)
    fail("its byte_offset is {}; must be 0 with OpenCL", tensor.byte_offset);
  if (tensor.strides == nullptr) {
    own.steps = dense_steps(own.shape, Layout::ncsp);
  } else {
    std::copy_n(tensor.strides, tensor.ndim, own.steps.begin());
  }
  return own;
}

Foreign Foreign::of(const TensorView& view, Device device) {
  Shape shape = view.shape();
  if (const int block = block_of(view.layout()); block != 0)
    shape = {shape[0], ceil_div(shape[1], block), shape[2], shape[3], block};
  return {.data = view.data<char>(),
          .shape = shape,
          .steps = dense_steps(shape, view.layout()),
          .dtype = dlpack_type_of(view.type()),
          .device = device};
}

std::optional<DataType> Foreign::type() const {
  for (const DataType known : all_types) {
    const DLDataType other = dlpack_type_of(known);
    if (dtype.code == other.code && dtype.bits == other.bits && dtype.lanes == other.lanes)
      return known;
  }
  return std::nullopt;
}

DataType Foreign::known_type() const {
  if (const std::optional<DataType> known = type()) return *known;
  fail_as(ErrorKind::invalid_type,
          "its type is {}; must be f32, bf16, f16, f64, i32, i64, u8 or bool", type_name());
}

std::string Foreign::type_name() const {
  if (dtype.lanes == 1) {
    if (dtype.code == bool_code) return "bool";
    for (const auto& [code, word] : {std::pair<int, const char*>{kDLInt, "int"},
                                     {kDLUInt, "uint"},
                                     {kDLFloat, "float"},
                                     {kDLBfloat, "bfloat"},
                                     {complex_code, "complex"}}) {
      if (dtype.code == code) return fmt::format("{}{}", word, dtype.bits);
    }
  }
  return fmt::format("DLPack's code {}, with {} bits and {} lanes", dtype.code, dtype.bits,
                     dtype.lanes);
}

bool Foreign::holds_integers() const { return dtype.code == kDLInt || dtype.code == kDLUInt; }

bool Foreign::lies_as(Layout layout) const {
  if (layout == Layout::nspc && shape.rank() != 4) return false;
  if (shape.elements() == 0 || layout == Layout::rgba) return true;
  const Steps wanted = dense_steps(shape, layout);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && steps.at(axis) != wanted.at(axis)) return false;
  }
  return true;
}

bool Foreign::is_aligned() const {
  return shape.elements() == 0 ||
         reinterpret_cast<std::uintptr_t>(data) % element_bytes(*this) == 0;
}

Layout Foreign::likely_layout() const {
  return !lies_as(Layout::ncsp) && lies_as(Layout::nspc) ? Layout::nspc : Layout::ncsp;
}

std::optional<Layout> Foreign::blocked_layout(int64_t channels) const {
  if (shape.rank() != 5 || channels == 0) return std::nullopt;
  for (const Layout layout : {Layout::nChw8c, Layout::nChw16c}) {
    if (shape[4] == block_of(layout) && shape[1] == ceil_div(channels, shape[4])) return layout;
  }
  return std::nullopt;
}

Shape Foreign::shape_in(Layout layout, int64_t channels) const {
  if (const int block = block_of(layout); block != 0) {
    if (blocked_layout(channels) != layout)
      fail("it has shape {}; in {} it must be [N, {}, H, W, {}]", to_string(shape), name(layout),
           ceil_div(channels, block), block);
    return {shape[0], channels, shape[2], shape[3]};
  }
  if (layout != Layout::ncsp && shape.rank() != 4)
    fail("it has shape {}; in {} it must be [N, C, H, W]", to_string(shape), name(layout));
  return shape;
}

// Each axis must step over all that the finer ones span.
bool Foreign::may_overlap_itself() const {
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

void copy_elements(const Foreign& from, const Foreign& to) {
  const Shape& shape = from.shape;
  const int64_t size = element_bytes(from);
  Steps at{};
  const char* source = from.data;
  char* target = to.data;
  for (int64_t left = shape.elements(); left > 0; --left) {
    std::memcpy(target, source, size);
    // Counts `at` up like an odometer.
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const bool wraps = ++at.at(axis) == shape[axis];
      const int64_t moved = wraps ? 1 - std::exchange(at.at(axis), 0) : 1;
      source += moved * from.steps.at(axis) * size;
      target += moved * to.steps.at(axis) * size;
      if (!wraps) break;
    }
  }
}

bool share_memory(const Foreign& a, const Foreign& b) {
  if (a.data == nullptr || b.data == nullptr || a.shape.elements() == 0 || b.shape.elements() == 0)
    return false;
  const auto [a_low, a_high] = extent_of(a);
  const auto [b_low, b_high] = extent_of(b);
  if (a_high <= b_low || b_high <= a_low) return false;
  std::vector<const char*> in_a = addresses_of(a);
  std::sort(in_a.begin(), in_a.end());
  return std::ranges::any_of(addresses_of(b), [&](const char* element) {
    const auto next = std::upper_bound(in_a.begin(), in_a.end(), element - element_bytes(a));
    return next != in_a.end() && *next < element + element_bytes(b);
  });
}

bool is_same_view(const Foreign& a, const Foreign& b) {
  return a.data == b.data && a.type() == b.type() && a.shape == b.shape && a.steps == b.steps;
}

}  // namespace roikit::host
