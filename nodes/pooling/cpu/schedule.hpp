// Orders a call's boxes so that neighbours share the cache, and holds their plans.
#pragma once

#include "nodes/pooling/cpu/costs.hpp"

namespace roikit {

struct OrderedBox {
  static constexpr uint32_t no_image = UINT32_MAX, too_large = 1;
  uint32_t
      image;  ///< `no_image` if it gets no plan. Its output is then zeros, unless it is too large.
  uint32_t row;
  uint32_t place;  ///< Along a path that winds over the map. With no image, 0 or `too_large`.
};

/// Whether ordering the boxes by place pays.
bool place_matters(const PoolProblem& problem, const Planner& planner);

/// Fills `order` with the boxes that the problem takes, by image and then, if asked, by place.
/// Returns their number. Rows from `live` on have no image.
int64_t order_boxes(const PoolProblem& problem, const Planner& planner, int64_t live, bool by_place,
                    OrderedBox* order);

/// Gives those boxes an output of zeros.
void clear_boxes(const PoolProblem& problem, const PoolShape& shape,
                 std::span<const OrderedBox> boxes);

/// The tap streams of a run of ordered boxes.
struct Plans {
  const OrderedBox* boxes;
  jit::Tap* taps;
  Streams* streams;

  const jit::Tap* y(int64_t box) const { return streams[box].y; }
  const jit::Tap* x(int64_t box) const { return streams[box].x; }

  /// Finds room for as many of `count` boxes as fit in `room` taps, and returns their number.
  int64_t place(const Planner& planner, const PoolProblem& problem, int64_t count,
                int64_t room) const;
  /// Plans placed boxes, one right after the other from the start of the first one's room. Only
  /// that one keeps its place, so each class must be planned in the same ranges.
  void make(const Planner& planner, const PoolProblem& problem, int of_class, int64_t first,
            int64_t last) const;
  /// What planned boxes of one image ask of it. Of many, it looks at some.
  Demand demand(const Planner& planner, const PoolProblem& problem, int64_t first,
                int64_t last) const;
};

/// Planned boxes of one image, and how they are pooled. Its tasks are `parts` runs of those boxes
/// by the route's slabs.
struct Job {
  int64_t first, last;
  const Route* route;
  Demand demand;
  double cycles;
  int64_t parts, first_task;
};

/// Some boxes of one job, in one slab of output channels.
struct SlabTask {
  const Job& job;
  int64_t first, last;  ///< Boxes, in the plans.
  int64_t run_id;       ///< The same for all slabs of those boxes, and for no others in the chunk.
  int64_t first_d;      ///< Its first output channel.
  const SlabCode& code;
};

/// Cuts the jobs into enough tasks to keep `workers` busy, and returns their number.
int64_t share_out(std::span<Job> jobs, int workers);

/// One of those tasks, for the class whose output channels start at `first_d`.
SlabTask task_of(std::span<const Job> jobs, int64_t index, int64_t first_d);

}  // namespace roikit
