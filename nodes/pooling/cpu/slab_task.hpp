// One task of the generated path: some boxes of one image, in one slab of output channels.
#pragma once

#include "nodes/pooling/cpu/scratch.hpp"

namespace roikit {

/// What all tasks of a chunk of boxes share.
struct PoolRun {
  const Planner& planner;
  const PoolProblem& problem;
  const PoolScratch& scratch;
  Plans plans;
  bool streams_output;  ///< The output is too large to stay in the cache.
};

void run_slab_task(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory);

}  // namespace roikit
