#include "plugins/torch/tensor.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"

namespace roikit::torch {
namespace {

// PyTorch's numbers for types and devices are asked of it, as they are no part of its interface.
struct Codes {
  struct Type {
    std::int32_t code;
    DLDataType dlpack;
  };
  std::int32_t cpu = constant_named("aoti_torch_device_type_cpu");
  std::int32_t cuda = constant_named("aoti_torch_device_type_cuda");
  std::vector<Type> types{
      {constant_named("aoti_torch_dtype_float32"), host::dlpack_type_of(DataType::f32)},
      {constant_named("aoti_torch_dtype_int64"), host::dlpack_type_of(DataType::i64)},
      {constant_named("aoti_torch_dtype_int32"), host::dlpack_type_of(DataType::i32)},
      {constant_named("aoti_torch_dtype_bfloat16"), host::dlpack_type_of(DataType::bf16)},
      {constant_named("aoti_torch_dtype_float16"), host::dlpack_type_of(DataType::f16)},
      {constant_named("aoti_torch_dtype_float64"), host::dlpack_type_of(DataType::f64)},
      {constant_named("aoti_torch_dtype_uint8"), host::dlpack_type_of(DataType::u8)},
      {constant_named("aoti_torch_dtype_bool"), host::dlpack_type_of(DataType::boolean)},
      {constant_named("aoti_torch_dtype_int8"), {kDLInt, 8, 1}},
      {constant_named("aoti_torch_dtype_int16"), {kDLInt, 16, 1}}};
};

const Codes& codes() {
  // It is never destroyed, since a daemon thread may still call while the process exits.
  static const Codes& all = *new Codes;
  return all;
}

host::Steps steps_of(const TensorDesc& desc) {
  return host::Foreign::of(TensorView(nullptr, desc), Device::cpu).steps;
}

}  // namespace

host::Foreign describe(Handle tensor) {
  const Abi& torch = abi();
  std::int64_t rank = 0;
  std::int32_t type = 0, device = 0, index = 0;
  const void* data = nullptr;
  DLTensor view{};  // NOLINT(bugprone-invalid-enum-default-initialization): its device is set below
  check(torch.aoti_torch_get_dim(tensor, &rank) | torch.aoti_torch_get_sizes(tensor, &view.shape) |
            torch.aoti_torch_get_strides(tensor, &view.strides) |
            torch.aoti_torch_get_dtype(tensor, &type) |
            torch.aoti_torch_get_device_type(tensor, &device) |
            torch.aoti_torch_get_device_index(tensor, &index) |
            torch.torch_get_const_data_ptr(tensor, &data),
        "say how a tensor lies");
  const auto known = std::ranges::find(codes().types, type, &Codes::Type::code);
  if (known == codes().types.end())
    fail_as(ErrorKind::invalid_type, "its type must be a real one of 16 bits or more, or integers");
  if (device != codes().cpu && device != codes().cuda)
    fail_as(ErrorKind::unsupported, "it must be on the CPU or CUDA");
  view.data = const_cast<void*>(data);
  view.device = {device == codes().cpu ? kDLCPU : kDLCUDA, index};
  view.ndim = static_cast<int>(rank);
  view.dtype = known->dlpack;
  return host::Foreign::of(view);
}

Tensor::Tensor(const TensorDesc& desc, int gpu) {
  const DLDataType wanted = host::dlpack_type_of(desc.type);
  const auto type = std::ranges::find_if(codes().types, [&](const Codes::Type& one) {
    return one.dlpack.code == wanted.code && one.dlpack.bits == wanted.bits;
  });
  Handle made = nullptr;
  if (abi().aoti_torch_empty_strided(desc.shape.rank(), desc.shape.begin(), steps_of(desc).data(),
                                     type->code, gpu < 0 ? codes().cpu : codes().cuda, gpu,
                                     &made) != 0) {
    fail_as(ErrorKind::out_of_memory, "{}out of memory: PyTorch could not allocate {}",
            gpu < 0 ? "" : "CUDA ", to_string(desc));
  }
  handle_.reset(made);
}

void* Tensor::data() const {
  const void* start = nullptr;
  check(abi().torch_get_const_data_ptr(handle(), &start), "say where a tensor lies");
  return const_cast<void*>(start);
}

void Tensor::copy_from(Handle source) const {
  check(abi().aoti_torch_copy_(handle(), source, 0), "copy a tensor");
}

Tensor Tensor::start_as(const Shape& shape) const {
  Handle view = nullptr;
  check(abi().aoti_torch__reinterpret_tensor(handle(), shape.rank(), shape.begin(),
                                             steps_of({shape}).data(), 0, &view),
        "make a view");
  return Tensor(view);
}

}  // namespace roikit::torch
