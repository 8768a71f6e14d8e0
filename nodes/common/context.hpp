// The inside of a Context.
#pragma once

#include "nodes/common/backend.hpp"
#include "roikit/context.hpp"

namespace roikit {

struct Context::State {
  Device device = Device::cpu;
  std::unique_ptr<Backend> backend;  ///< Null on the CPU.
  std::unique_ptr<Context> host;     ///< Null on the CPU.
  int threads = 0;                   ///< 0 follows the caller's arena.
  ParallelFor parallel_for;          ///< Empty for the caller's arena, and for one thread.

  std::span<std::byte> lent_scratch, own_scratch;
  std::vector<std::shared_ptr<void>> allocations;

  void grow(std::size_t bytes);
  /// What a caller must lend for `bytes` of aligned scratch.
  static std::size_t with_alignment(std::size_t bytes);
  /// At least `bytes`, aligned to a cache line.
  std::byte* reserve(std::size_t bytes);
};

}  // namespace roikit
