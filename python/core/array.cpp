#include "python/core/array.hpp"

#include <fmt/format.h>

#include "base/fail.hpp"

namespace roikit::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dtype_of(Code code, int bits) {
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits), 1};
}
constexpr nb::dlpack::dtype bf16 = dtype_of(Code::Bfloat, 16), u16 = dtype_of(Code::UInt, 16);

nb::ndarray<nb::ro> import(nb::handle exported, std::string_view what, bool writable) {
  nb::ndarray<nb::ro> array;
  if (!writable && nb::try_cast(exported, array, false)) return array;
  nb::ndarray<> open;
  if (writable && nb::try_cast(exported, open, false)) return nb::ndarray<nb::ro>(open);
  fail_as(ErrorKind::invalid_type, "{} is a {}; must be {} array that supports DLPack", what,
          nb::inst_name(exported).c_str(), writable ? "a writable" : "an");
}

DataType type_of(nb::dlpack::dtype dtype, std::string_view what) {
  if (dtype == dtype_of(Code::Float, 32)) return DataType::f32;
  if (dtype == dtype_of(Code::Int, 64)) return DataType::i64;
  if (dtype == dtype_of(Code::Int, 32)) return DataType::i32;
  if (dtype == dtype_of(Code::Float, 16)) return DataType::f16;
  if (dtype == bf16) return DataType::bf16;
  fail_as(ErrorKind::invalid_type,
          "{} has DLPack type code {} with {} bits; must be f32, bf16, f16, i32 or i64", what,
          dtype.code, dtype.bits);
}

Device device_of(int type, std::string_view what) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Device::cpu;
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value)
    return Device::cuda;
  fail("{} is on DLPack device type {}; must be on the CPU or CUDA", what, type);
}

}  // namespace

Array::Array(nb::handle exported, std::string_view what, bool writable) {
  const bool bits = nb::isinstance<nb::tuple>(exported);
  memory = import(bits ? nb::object(nb::borrow<nb::tuple>(exported)[0]) : nb::borrow(exported),
                  what, writable);
  shape = within(what, [&] { return Shape(std::span(memory.shape_ptr(), memory.ndim())); });
  type = type_of(bits && memory.dtype() == u16 ? bf16 : memory.dtype(), what);
  device = device_of(memory.device_type(), what);
}

bool Array::lies_as(Layout layout) const {
  if (layout == Layout::nspc && shape.rank() != 4) return false;
  if (shape.elements() == 0) return true;
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % size_of(type) != 0) return false;
  constexpr std::array<int, 4> channels_last{0, 2, 3, 1};
  std::int64_t step = 1;
  for (int place = shape.rank(); place-- > 0;) {
    const int axis = layout == Layout::nspc ? channels_last.at(place) : place;
    if (shape[axis] != 1 && memory.stride(axis) != step) return false;
    step *= shape[axis];
  }
  return true;
}

TensorView Array::view(Layout layout, std::int64_t channels, std::string_view what) const {
  const int block = block_of(layout);
  if (block == 0) return {memory.data(), {shape, type, layout}};
  const std::int64_t blocks = (channels + block - 1) / block;
  if (shape.rank() != 5 || shape[1] != blocks || shape[4] != block) {
    fail("{} has shape {}; in {} it must be [N, {}, H, W, {}]", what, to_string(shape),
         name(layout), blocks, block);
  }
  return {memory.data(), {{shape[0], channels, shape[2], shape[3]}, type, layout}};
}

nb::tuple array_shape(const TensorDesc& desc) {
  const Shape& s = desc.shape;
  if (const int block = block_of(desc.layout); block != 0)
    return nb::make_tuple(s[0], (s[1] + block - 1) / block, s[2], s[3], block);
  auto sizes = nb::steal<nb::tuple>(PyTuple_New(s.rank()));
  if (!sizes.is_valid()) nb::raise_python_error();
  for (int axis = 0; axis < s.rank(); ++axis)
    PyTuple_SetItem(sizes.ptr(), axis, nb::int_(s[axis]).release().ptr());
  return sizes;
}

nb::object capsule_of(const Tensor& tensor) {
  constexpr std::array dtypes{dtype_of(Code::Float, 32), bf16, dtype_of(Code::Float, 16),
                              dtype_of(Code::Int, 32), dtype_of(Code::Int, 64)};
  const Shape& s = tensor.shape();
  std::array<std::size_t, Shape::max_rank> sizes{};
  std::copy(s.begin(), s.end(), sizes.begin());
  const bool last = tensor.layout() == Layout::nspc;
  const std::array<std::int64_t, 4> strides{s[1] * s[2] * s[3], 1, s[1] * s[3], s[1]};
  const nb::capsule owner(new Tensor(tensor),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::cast(
      nb::ndarray<>(tensor.data(), s.rank(), sizes.data(), owner, last ? strides.data() : nullptr,
                    dtypes.at(static_cast<std::size_t>(tensor.type())), nb::device::cpu::value));
}

bool holds_bf16(nb::handle exported) { return import(exported, "it", false).dtype() == bf16; }

bool is_writable(nb::handle producer) {
  // How DLPack 1.x's DLManagedTensorVersioned begins.
  struct Header {
    std::uint32_t major, minor;
    void *context, *deleter;
    std::uint64_t flags;
  };
  constexpr std::uint64_t read_only = 1, is_a_copy = 2;
  nb::object capsule;
  try {
    capsule = producer.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_BufferError)) throw;
    return false;
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) return false;
  const auto* header =
      static_cast<Header*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  return (header->flags & (read_only | is_a_copy)) == 0;
}

nb::object reexport(nb::handle exported, bool exchange) {
  const nb::ndarray<nb::ro> array = import(exported, "it", false);
  const nb::capsule owner(new nb::ndarray<nb::ro>(array), [](void* held) noexcept {
    delete static_cast<nb::ndarray<nb::ro>*>(held);
  });
  const std::vector<std::size_t> sizes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::dlpack::dtype dtype = !exchange ? array.dtype() : array.dtype() == bf16 ? u16 : bf16;
  return nb::cast(nb::ndarray<nb::array_api>(const_cast<void*>(array.data()), sizes.size(),
                                             sizes.data(), owner, array.stride_ptr(), dtype,
                                             array.device_type(), array.device_id()));
}

}  // namespace roikit::python
