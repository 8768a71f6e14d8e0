// The memory floor: the least time in which any kernel could move a workload's bytes.
#pragma once

#include <cstdint>

#include "roikit/context.hpp"

namespace roikit::perf {

/// Reads `read` contiguous bytes with full-width vectors and then writes `written`, with the faster
/// of plain and streaming stores, on the context's threads.
double memory_floor_ms(Context& context, std::int64_t read, std::int64_t written);

}  // namespace roikit::perf
