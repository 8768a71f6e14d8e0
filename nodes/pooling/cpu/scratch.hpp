// Sizes and lays out the scratch of a pooling call.
//
// A host may lend the scratch that it asked for at its largest shapes, so no size here may grow
// when the map, the batch or the number of boxes shrinks. Each buffer is therefore sized for the
// worst of the routes that this call or a smaller one could take.
#pragma once

#include "base/carver.hpp"
#include "nodes/pooling/cpu/schedule.hpp"

namespace roikit {

/// What all workers read.
struct SharedMemory {
  OrderedBox* order;
  jit::Tap* taps;
  Streams* streams;
  Job* jobs;
};

/// A worker's own.
struct WorkerMemory {
  std::byte* stage;  ///< Pooled bins, channels last.
  std::byte* ready;  ///< One or two boxes' slabs as the output has them, to be streamed out.
  jit::PoolItem* items;
  int64_t* marked;  ///< Which run of boxes the touched map is of.
  // The rest is there only for a route that copies its input.
  unsigned char* touched;
  float *detour, *slab;
};

class PoolScratch {
 public:
  PoolScratch(const RouteRules& rules, const Planner& planner, const PoolProblem& problem);

  int64_t bytes(int threads) const { return shared_bytes() + all_workers_bytes(threads); }
  /// How many of `threads` have room. `copies` says whether any route copies its input.
  int workers(int threads, bool copies) const {
    return static_cast<int>(
        std::min<int64_t>(threads, all_workers_bytes(threads) / worker_bytes(copies)));
  }
  SharedMemory shared(std::byte* scratch) const;
  WorkerMemory of_worker(std::byte* scratch, int worker, bool copies) const;

  /// Of the slab that this call packs into; 0 if it has no room for one.
  int packed_width() const { return packed_width_; }
  /// Boxes that are planned at a time, and the room for their taps.
  int64_t chunk() const { return chunk_; }
  int64_t taps() const { return taps_; }
  /// Rows of bins that the stage holds of one box.
  int staged_rows() const { return staged_rows_; }
  /// What one box takes of `WorkerMemory::ready`.
  int64_t ready_bytes() const { return ready_bytes_; }

 private:
  void size_plans(const Planner& planner, const PoolProblem& problem, int64_t most_staged_boxes);
  void size_copies(const RouteRules& rules, const Planner& planner, const PoolProblem& problem);
  SharedMemory carve_shared(Carver& carver) const;
  WorkerMemory carve_worker(Carver& carver, bool copies) const;
  int64_t shared_bytes() const;
  int64_t worker_bytes(bool copies) const;
  int64_t all_workers_bytes(int threads) const;

  int64_t boxes_, images_;
  int64_t chunk_ = 0, longest_chunk_ = 0, taps_ = 0;
  int packed_width_ = 0, staged_rows_ = 0, ready_buffers_ = 0;
  int64_t stage_bytes_ = 0, ready_bytes_ = 0, items_ = 0;
  int64_t touched_bytes_ = 0, detour_floats_ = 0, slab_bytes_ = 0;
  double most_traffic_bytes_ = 0;  // that any boxes could make the call read and write
};

/// Pixels in the touched map.
inline int64_t touched_pixels(const PoolShape& shape, const PoolProblem& problem) {
  return problem.map_pixels() * shape.group_count();
}

}  // namespace roikit
