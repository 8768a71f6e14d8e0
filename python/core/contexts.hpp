// The contexts that Python's calls run in.
#pragma once

#include <cstdint>

#include "roikit/context.hpp"

namespace roikit::python {

/// This thread's own. A `threads` of 0 means all.
Context& cpu_context(int threads);

/// The same, but a new one.
Context lone_cpu_context(int threads);

/// This thread's own for a stream of the current CUDA device. So no thread waits for another, and
/// none is told of another's fault. `threads` are for the CPU nodes of a graph.
std::shared_ptr<Context> cuda_context(int device, std::uintptr_t stream, int threads);

/// To be called in a forked child. If the parent had started TBB's threads, the child has none of
/// them, and any of TBB's locks may be held for good, so it stays out of TBB.
void after_fork();

}  // namespace roikit::python
