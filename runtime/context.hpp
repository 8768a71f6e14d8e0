// The inside of a Context.
#pragma once

#include "base/internals.hpp"
#include "roikit/context.hpp"
#include "runtime/backend.hpp"
#include "runtime/probe.hpp"

namespace roikit {

struct Context::State {
  Device device = Device::cpu;
  std::unique_ptr<Backend> backend;  ///< Null on the CPU.
  std::unique_ptr<Context> host;     ///< Null on the CPU.
  int threads = 0;                   ///< 0 follows the caller's arena.
  ParallelFor parallel_for;          ///< Empty for the caller's arena, and for one thread.
  EnterPool enter;                   ///< Empty unless a host wants all work inside its pool.
  Probe* probe = nullptr;

  /// Pooling needs at most half of this on any map, and so does suppression of 100,000 boxes.
  static constexpr std::size_t usual_bytes_a_thread = std::size_t{32} << 20;
  std::size_t usual_bytes = usual_bytes_a_thread;  ///< The scratch that `trim` leaves.

  std::span<std::byte> lent_scratch, own_scratch;
  std::vector<std::shared_ptr<void>> allocations;

  /// Runs `work` through `enter`, and passes on what it throws.
  void run_in_pool(const std::function<void()>& work) const;
  void grow(std::size_t bytes);
  /// What a caller must lend for `bytes` of aligned scratch.
  static std::size_t with_alignment(std::size_t bytes);
  /// At least `bytes`, aligned to a cache line.
  std::byte* reserve(std::size_t bytes);
};

}  // namespace roikit
