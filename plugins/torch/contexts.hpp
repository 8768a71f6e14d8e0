// Where a call from PyTorch runs: on its threads, or on its current stream.
#pragma once

#include <memory>

#include "plugins/torch/abi.hpp"
#include "roikit/context.hpp"

namespace roikit::torch {

/// This thread's, with as many threads as PyTorch has now.
Context& cpu_context();

/// Waits for a GPU's current stream, and throws what this thread's calls on it have found. It does
/// nothing if there were none.
void synchronize(int gpu);

/// Makes a GPU the current one while it lives.
class OnGpu {
 public:
  explicit OnGpu(int gpu);

  /// This thread's, for the current stream.
  Context& context() const { return *context_; }
  /// Backs the context with memory of PyTorch's allocator, which knows of streams and captures.
  void lend_scratch(std::size_t bytes);

 private:
  std::unique_ptr<CUDAGuardOpaque, std::int32_t (*)(CUDAGuardOpaque*)> guard_;
  std::unique_ptr<void, std::int32_t (*)(void*)> scratch_;
  Context* context_ = nullptr;
};

}  // namespace roikit::torch
