// The memory floor: the least time in which any kernel could move a workload's bytes.
#pragma once

#include <cstdint>

#include "perf/measure.hpp"
#include "roikit/context.hpp"

namespace roikit::perf {

/// Reads `read` contiguous bytes with full-width vectors and then writes `written`, on the
/// context's device and threads. `stream` picks the CPU's streaming stores. The context must
/// outlive it.
TimedCalls plain_traffic(Context& context, std::int64_t read, std::int64_t written,
                         bool stream = false);

/// Pushes all else out of the caches of the context's device.
std::function<void()> evictor(Context& context);

/// The time of that traffic, with the faster kind of store; from cold caches if `evict` is given.
double memory_floor_ms(Context& context, std::int64_t read, std::int64_t written,
                       const std::function<void()>& evict = {});

}  // namespace roikit::perf
