// Copies the pixels of one box into a small map of its own: a row for each y tap, and a column for
// each x tap. The box then gets taps that read that map, in the same order and with the same
// weights.
#pragma once

#include "jit/pool.hpp"
#include "nodes/pooling/cpu/packer.hpp"

namespace roikit {

/// The room that `compact` needs for slabs of that width.
int64_t compacted_bytes(const Planner& planner, const PoolProblem& problem, int width);

/// The map is `work.slab`, in the format of a packed one. Returns the new taps, with no `dst`.
jit::PoolItem compact(const Planner& planner, const Streams& streams, const Packer::Work& work,
                      int lanes);

}  // namespace roikit
