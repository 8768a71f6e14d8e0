// What crosses between C and C++: failures, enumerations, and structs that carry their size.
#pragma once

#include <cstring>

#include "jit/float_mode.hpp"
#include "roikit/roikit.h"
#include "roikit/roikit.hpp"

struct roikit_context {
  roikit::Context context;
};

namespace roikit::c_api {

/// Turns the exception in flight into a status and this thread's message.
roikit_status report() noexcept;

template <class Body>
roikit_status guarded(Body body) noexcept {
  const DefaultFloatMode mode;
  try {
    body();
    return ROIKIT_OK;
  } catch (...) {
    return report();
  }
}

template <class T>
T& given(T* pointer, const char* what) {
  if (pointer == nullptr) fail("{} is a null pointer", what);
  return *pointer;
}

/// The C values are one more than the C++ ones.
template <class Enum>
std::optional<Enum> from_c(int32_t value, const char* what) {
  if (value == ROIKIT_ANY) return std::nullopt;
  if (value < 0 || name(static_cast<Enum>(value - 1)) == "invalid")
    fail("{} is {}; must be one of its ROIKIT_ constants", what, value);
  return static_cast<Enum>(value - 1);
}

template <class Enum>
int32_t to_c(Enum value) {
  return static_cast<int32_t>(value) + 1;
}

/// Every struct is still in its first version, so none may be smaller. A larger one, from a newer
/// header, may use no member that this version lacks.
template <class Struct>
const Struct& checked(const Struct* pointer, const char* what) {
  const std::size_t size = given(pointer, what).size;
  if (size < sizeof(Struct) || size > 4096)
    fail("{}.size is {}; must be {}, as ROIKIT_INIT sets it", what, size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const char*>(pointer);
  if (std::any_of(bytes + sizeof(Struct), bytes + size, [](char byte) { return byte != 0; })) {
    fail_as(ErrorKind::unsupported, "{} sets members that roikit {} does not know", what,
            ROIKIT_VERSION);
  }
  return *pointer;
}

template <class Struct>
void give(Struct* to, Struct value, const char* what) {
  value.size = checked(to, what).size;
  *to = value;
}

Options options_from(const roikit_options* options);
TensorDesc desc_from(const roikit_tensor_desc* desc, const char* what);
void give_desc(roikit_tensor_desc* to, const Shape& shape, const PortDesc& format);

inline void check_index(const char* what, std::size_t index, std::size_t count) {
  if (index >= count) fail("{} is {}; must be in [0, {})", what, index, count);
}

}  // namespace roikit::c_api
