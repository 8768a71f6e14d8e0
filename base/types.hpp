// The one table of element types. Code that treats types differently asks it, or has a switch with
// no default, so that the compiler points at every place that a new type must reach.
#pragma once

#include <array>
#include <cstddef>

#include "roikit/types.hpp"

namespace roikit {

enum class NumberKind { real, signed_integer, unsigned_integer, truth };

struct TypeTraits {
  const char* name;
  std::size_t bytes;
  NumberKind kind;
};

constexpr TypeTraits traits_of(DataType type) {
  switch (type) {
    case DataType::f32: return {"f32", 4, NumberKind::real};
    case DataType::bf16: return {"bf16", 2, NumberKind::real};
    case DataType::f16: return {"f16", 2, NumberKind::real};
    case DataType::i32: return {"i32", 4, NumberKind::signed_integer};
    case DataType::i64: return {"i64", 8, NumberKind::signed_integer};
    case DataType::u8: return {"u8", 1, NumberKind::unsigned_integer};
    case DataType::boolean: return {"bool", 1, NumberKind::truth};
    case DataType::f64: return {"f64", 8, NumberKind::real};
  }
  return {"invalid", 1, NumberKind::truth};  // a cast can make any value
}

inline constexpr std::array all_types{DataType::f32,     DataType::bf16, DataType::f16,
                                      DataType::i32,     DataType::i64,  DataType::u8,
                                      DataType::boolean, DataType::f64};

/// The precisions that fast kernels work in. f64 has the reference alone.
inline constexpr std::array all_precisions{DataType::f32, DataType::bf16, DataType::f16};

constexpr std::size_t size_of(DataType type) { return traits_of(type).bytes; }
constexpr bool is_real(DataType type) { return traits_of(type).kind == NumberKind::real; }
/// What indices, counts and sizes are held in.
constexpr bool is_index(DataType type) {
  return traits_of(type).kind == NumberKind::signed_integer;
}

/// What masks are held in, beside real numbers.
constexpr bool is_byte(DataType type) { return type == DataType::u8 || type == DataType::boolean; }

/// Channels in a block; 0 if the layout has no blocks.
constexpr int block_of(Layout layout) {
  switch (layout) {
    case Layout::nChw8c: return 8;
    case Layout::nChw16c: return 16;
    case Layout::ncsp:
    case Layout::nspc:
    case Layout::rgba: break;
  }
  return 0;
}

/// Every byte of the rows past a count. Indices are then -1, and all else 0.
constexpr unsigned char filler_byte(DataType type) { return is_index(type) ? 0xff : 0; }

}  // namespace roikit
