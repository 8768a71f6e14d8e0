// One task of the generated path: some boxes of one image, in one slab of output channels.
#pragma once

#include "nodes/pooling/cpu/schedule.hpp"

namespace roikit {

/// A worker's own scratch.
struct WorkerMemory {
  int64_t* marked;  ///< Which run of boxes the touched map is of.
  unsigned char* touched;
  float *slab, *detour;
  float* stage;      ///< Pooled bins in f32, channels last.
  std::byte* ready;  ///< One or two boxes' slabs as the output has them, to be streamed out.
  jit::PoolItem* items;
};

/// What all tasks of a call share.
struct PoolRun {
  const Planner& planner;
  const RoutePolicy& policy;
  const PoolProblem& problem;
  Plans plans;
  int staged_rows;  ///< Rows of bins that the stage holds of one box.
  bool stream;
};

struct SlabTask {
  const Job& job;
  int64_t first, last;  ///< Boxes, in the plans.
  int64_t run_id;       ///< The same for all slabs of those boxes, and for no others in the call.
  int64_t first_d;
  const SlabCode& code;
};

/// Pixels in the touched map.
int64_t touched_pixels(const PoolShape& shape, const PoolProblem& problem);

/// What one box's slab takes of `WorkerMemory::ready`.
int64_t ready_bytes(const PoolShape& shape, const PoolProblem& problem, int lanes);

void run_slab_task(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory);

}  // namespace roikit
