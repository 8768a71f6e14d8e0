// The contexts that Python's calls run in.
#pragma once

#include <mutex>

#include "roikit/context.hpp"

namespace roikit::python {

/// This thread's own. A `threads` of 0 means all.
Context& cpu_context(int threads);

/// The same, but a new one.
Context lone_cpu_context(int threads);

/// Holds the one context of a CUDA device, which must be the current one.
class CudaContext {
 public:
  CudaContext(int device, std::uintptr_t stream);
  Context& operator*() const { return *context_; }

 private:
  std::unique_lock<std::mutex> lock_;
  Context* context_;
};

/// To be called in a forked child. If the parent had started TBB's threads, the child has none of
/// them, and any of TBB's locks may be held for good, so it stays out of TBB.
void after_fork();

}  // namespace roikit::python
