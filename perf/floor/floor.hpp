// The memory floor: the least time in which any kernel could move a workload's bytes.
#pragma once

#include <cstdint>

#include "perf/measure.hpp"
#include "roikit/context.hpp"

namespace roikit::perf {

/// Reads `read` contiguous bytes with full-width vectors and then writes `written`, on the
/// context's device and threads. The floor is the fastest of these ways to do it: the CPU has plain
/// and streaming stores. The context must outlive them.
std::vector<TimedCalls> plain_traffic(Context& context, std::int64_t read, std::int64_t written);

/// Pushes all else out of the caches of the context's device.
std::function<void()> evictor(Context& context);

}  // namespace roikit::perf
