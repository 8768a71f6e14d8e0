#include "python/core/array.hpp"

#include <fmt/format.h>

#include <vector>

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

}  // namespace

Array::Array(nb::handle exported, std::string_view what, bool writable) {
  const bool is_bits = nb::isinstance<Bf16Bits>(exported);
  memory = import(is_bits ? nb::handle(nb::cast<const Bf16Bits&>(exported).exported) : exported,
                  what, writable);
  const nb::dlpack::dtype dtype = is_bits ? bf16 : memory.dtype();
  const DLTensor described{
      .data = const_cast<void*>(memory.data()),
      .device = {static_cast<DLDeviceType>(memory.device_type()), memory.device_id()},
      .ndim = static_cast<int>(memory.ndim()),
      .dtype = {dtype.code, dtype.bits, dtype.lanes},
      .shape = const_cast<std::int64_t*>(memory.shape_ptr()),
      .strides = const_cast<std::int64_t*>(memory.stride_ptr())};
  tensor = within(what, [&] { return host::Foreign::of(described); });
  if (tensor.device == Device::opencl)
    fail("{} is on OpenCL; from Python it must be on the CPU or CUDA", what);
}

nb::tuple tuple_of(const Shape& shape) {
  auto sizes = nb::steal<nb::tuple>(PyTuple_New(shape.rank()));
  if (!sizes.is_valid()) nb::raise_python_error();
  for (int axis = 0; axis < shape.rank(); ++axis)
    PyTuple_SetItem(sizes.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  return sizes;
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
