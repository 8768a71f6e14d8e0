// Refuses a call of a graph in which an output shares memory with another tensor.
#pragma once

#include <memory_resource>

#include "src/graph/program.hpp"

namespace roikit::graph {

void refuse_overlaps(const CompiledGraph::State& program, Views inputs, Views outputs,
                     std::pmr::memory_resource& pool);

}  // namespace roikit::graph
