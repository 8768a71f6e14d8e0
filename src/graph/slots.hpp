// Lets intermediate tensors whose lives do not overlap share a slot of scratch.
#pragma once

#include "src/graph/program.hpp"

namespace roikit::graph {

/// `bytes` are the buffers' typical sizes. In a call, a slot is as large as its largest tenant.
void assign_slots(CompiledGraph::State& program, const std::vector<std::size_t>& bytes);

}  // namespace roikit::graph
