// Reads and writes single elements of any type, on the host and on a GPU.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/arithmetic.hpp"
#include "base/types.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace roikit {

template <class To, class From>
ROIKIT_HOST_DEVICE To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

ROIKIT_HOST_DEVICE inline float from_bf16(uint16_t bits) {
  return bits_as<float>(uint32_t{bits} << 16);
}

/// Rounds to nearest, ties to even. Subnormals are kept, and a NaN stays one.
ROIKIT_HOST_DEVICE inline uint16_t to_bf16(float value) {
  const auto bits = bits_as<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<uint16_t>(bits >> 16 | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

ROIKIT_HOST_DEVICE inline float from_f16(uint16_t bits) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(bits));
#else
  const uint32_t sign = uint32_t{bits & 0x8000U} << 16, rest = bits & 0x7fffU;
  if (rest < 0x400)
    return bits_as<float>(sign | bits_as<uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  if (rest < 0x7c00) return bits_as<float>(sign | ((rest << 13) + (112U << 23)));
  return bits_as<float>(sign | rest << 13 | (rest == 0x7c00 ? 0x7f800000 : 0x7fc00000));
#endif
}

/// The same bits as F16C's conversion, which baseline x86-64 lacks.
ROIKIT_HOST_DEVICE inline uint16_t to_f16(float value) {
#ifdef __CUDA_ARCH__
  return __half_as_ushort(__float2half_rn(value));
#else
  const auto bits = bits_as<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000, rest = bits & 0x7fffffff;
  uint32_t half = 0x7c00;
  if (rest > 0x7f800000) {
    half = 0x7e00 | (rest >> 13 & 0x3ff);
  } else if (rest < (113U << 23)) {
    // Under 2^-14 the result is subnormal: adding 0.5 rounds it to a multiple of 2^-24.
    half = bits_as<uint32_t>(bits_as<float>(rest) + 0.5F) - bits_as<uint32_t>(0.5F);
  } else if (rest < (143U << 23)) {
    half = (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
  }
  return static_cast<uint16_t>(sign | half);
#endif
}

/// An f64 on its way to 16 bits. Where f32 cannot hold it, the odd one of its two neighbours is
/// taken, which is never a tie, so that rounding twice gives what rounding once would.
ROIKIT_HOST_DEVICE inline float before_narrowing(double value) {
  const auto near = static_cast<float>(value);
  const auto bits = bits_as<uint32_t>(near);
  if (near == value || std::isnan(value) || bits % 2 == 1) return near;
  return bits_as<float>(std::fabs(value) > std::fabs(near) ? bits + 1 : bits - 1);
}
ROIKIT_HOST_DEVICE inline float before_narrowing(float value) { return value; }

/// `type` is a real one. Hot loops call this, and on a GPU a `switch` over all types becomes an
/// indirect jump, so the likely types are tested in turn.
template <class Real = float>
ROIKIT_HOST_DEVICE Real load_real(const void* data, DataType type, int64_t index) {
  if (type == DataType::f32) return static_cast<const float*>(data)[index];
  if (type == DataType::f64) return static_cast<Real>(static_cast<const double*>(data)[index]);
  const uint16_t bits = static_cast<const uint16_t*>(data)[index];
  return type == DataType::bf16 ? from_bf16(bits) : from_f16(bits);
}

template <class Real = float>
ROIKIT_HOST_DEVICE void store_real(void* data, DataType type, int64_t index,
                                   std::type_identity_t<Real> value) {
  if (type == DataType::f32) {
    static_cast<float*>(data)[index] = static_cast<float>(value);
    return;
  }
  switch (type) {
    case DataType::bf16:
      static_cast<uint16_t*>(data)[index] = to_bf16(before_narrowing(value));
      break;
    case DataType::f16:
      static_cast<uint16_t*>(data)[index] = to_f16(before_narrowing(value));
      break;
    case DataType::f64: static_cast<double*>(data)[index] = value; break;
    case DataType::f32:
    case DataType::i32:
    case DataType::i64:
    case DataType::u8:
    case DataType::boolean: break;
  }
}

/// `type` is i32 or i64.
ROIKIT_HOST_DEVICE inline int64_t load_integer(const void* data, DataType type, int64_t index) {
  return type == DataType::i32 ? static_cast<const int32_t*>(data)[index]
                               : static_cast<const int64_t*>(data)[index];
}

ROIKIT_HOST_DEVICE inline void store_integer(void* data, DataType type, int64_t index,
                                             int64_t value) {
  if (type == DataType::i32) {
    static_cast<int32_t*>(data)[index] = static_cast<int32_t>(value);
  } else {
    static_cast<int64_t*>(data)[index] = value;
  }
}

/// A tensor of real numbers in any precision.
struct Reals {
  const void* data = nullptr;
  DataType type = DataType::f32;
  ROIKIT_HOST_DEVICE float operator[](int64_t i) const { return load_real(data, type, i); }
  template <class Real>
  ROIKIT_HOST_DEVICE Real as(int64_t i) const {
    return load_real<Real>(data, type, i);
  }
};

/// Calls `body` with a zero of the type that a precision's arithmetic is done in.
template <class Body>
decltype(auto) with_arithmetic(DataType precision, Body&& body) {
  if (precision == DataType::f64) return body(0.0);
  return body(0.F);
}

}  // namespace roikit
