// How much of its input a pooling call depends on. The perf tool's memory floor needs it.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"

namespace roikit {

/// The number of distinct elements of `x` that some bin reads.
int64_t elements_read(const Planner& planner, const PoolProblem& problem);

}  // namespace roikit
