// The reading side of a task: it makes the input ready, and runs the kernel on it.
#pragma once

#include "nodes/pooling/cpu/compact.hpp"
#include "nodes/pooling/cpu/slab_task.hpp"

namespace roikit {

class SlabSource {
 public:
  SlabSource(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory)
      : run_(run),
        task_(task),
        memory_(memory),
        access_(task.job.route->access),
        image_(run.plans.boxes[task.first].image) {
    args.drain = {};
    args.stream = 0;
    if (access_ == Access::packed) mark_touched();
  }

  /// Points the kernel at a group of channels. Groups must come in order, from 0.
  void select(int group) {
    const PoolProblem& p = run_.problem;
    // Taps count from the first group's plane, as if all groups' followed one another. Where
    // the kernel sees just this group's plane, the bias takes the others away again.
    const int64_t skipped = group * p.map_pixels() * task_.code.pixel_stride;
    if (access_ == Access::packed || access_ == Access::compacted) {
      if (access_ == Access::packed) task_.code.packer.prepare(packing(), group);
      args.src = memory_.slab;
      args.bias = Packer::packs_groups_singly(shape(), p) ? -skipped : 0;
      return;
    }
    const Place input(p.x, {p.type, p.layout}, p.channels, p.map_pixels());
    args.bias = -skipped;
    if (access_ == Access::direct) {
      args.src = input.at(image_, task_.first_d, 0).data;
      args.block_stride = input.bytes(input.strides.block);
      return;
    }
    for (int lane = 0; lane < task_.code.lanes; ++lane) {
      const int64_t channel = input_channel(shape(), p.depth, task_.first_d + lane, group);
      lane_offsets_[lane] = input.bytes(input.strides.channel(channel));
    }
    args.src = input.at(image_, 0, 0).data;
    args.lane_offsets = lane_offsets_.data();
  }

  /// How many boxes' items may be alive at a time.
  int64_t most_items() const { return access_ == Access::compacted ? 1 : INT64_MAX; }

  jit::PoolItem item(int64_t box, void* destination) const {
    if (access_ != Access::compacted) return {run_.plans.y(box), run_.plans.x(box), destination};
    jit::PoolItem own = compact(run_.planner, run_.plans.streams[box], packing(), task_.code.lanes);
    own.dst = destination;
    return own;
  }

  /// Each item is a grid of so many bins.
  void pool(std::span<const jit::PoolItem> items, int rows, int columns) {
    args.items = items.data();
    args.item_count = std::ssize(items);
    args.rows = rows;
    args.columns = columns;
    task_.code.pool(args);
  }

  /// The writing side sets `bin_stride`, `stream` and `drain`.
  jit::PoolArgs args;  // NOLINT(cppcoreguidelines-pro-type-member-init): mostly a work area

 private:
  const PoolShape& shape() const { return run_.planner.shape; }
  TouchedMap touched() const { return {memory_.touched, touched_pixels(shape(), run_.problem)}; }
  Packer::Work packing() const {
    return {.problem = run_.problem,
            .image = image_,
            .first_d = task_.first_d,
            .touched = touched(),
            .slab = memory_.slab,
            .detour = memory_.detour};
  }

  // A worker that has had another slab of these boxes has marked them already.
  void mark_touched() {
    if (*memory_.marked == task_.run_id) return;
    *memory_.marked = task_.run_id;
    // Boxes that cover the map this many times over leave too little out to be worth the marking.
    constexpr double dense_cover = 8;
    const double reach = task_.job.demand.reach / static_cast<double>(task_.job.parts);
    const bool all =
        reach > dense_cover * static_cast<double>(touched_pixels(shape(), run_.problem));
    TouchedMap map = touched();
    map.fill(all);
    if (all) return;
    for (int64_t box = task_.first; box < task_.last; ++box)
      map.mark(run_.planner, run_.plans.y(box), run_.plans.x(box));
  }

  const PoolRun& run_;
  const SlabTask& task_;
  const WorkerMemory& memory_;
  const Access access_;
  const int64_t image_;
  std::array<int64_t, 16> lane_offsets_{};
};

}  // namespace roikit
