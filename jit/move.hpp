// Kernels that move and convert data: a strided copy and a transpose.
#pragma once

#include <cstdint>

#include "jit/code.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

/// Copies `lanes` values from each of a number of rows. Either side may keep its lanes in blocks.
struct CopyConfig {
  Isa isa;
  DataType from, to;
  int from_block, to_block;  ///< 8, 16, or 0 if all lanes lie together.
  int lanes;
  int stored_lanes;  ///< At least `lanes`; the surplus is written as zeros.
};

/// Strides are in bytes, and there is at least one row.
struct CopyArgs {
  const void* src;
  void* dst;
  std::int64_t rows;
  std::int64_t src_stride, dst_stride;
  std::int64_t src_block_stride, dst_block_stride;
};

Function<CopyArgs> make_copy(const CopyConfig& config);

/// Writes the columns of a matrix as rows. The sizes here are the least that a call will have. A
/// size under `free_size` is built into the code, and a call must have just that size.
struct TransposeConfig {
  static constexpr int free_size = 16;

  Isa isa;
  DataType from, to;
  int rows, columns;
  int stored_rows = 0;  ///< 4, 8 or 16 pads fewer rows with zeros.
  bool prefetches = false;
};

struct TransposeArgs {
  const void* src;
  void* dst;
  std::int64_t rows, columns;
  std::int64_t src_stride, dst_stride;
  std::int64_t read_ahead;  ///< If it prefetches: the bytes from each load to its prefetch.
};

Function<TransposeArgs> make_transpose(TransposeConfig config);

}  // namespace roikit::jit
