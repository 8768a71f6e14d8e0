#include "nodes/pooling/cpu/slab_task.hpp"

#include "jit/x86/stream.hpp"

namespace roikit {
namespace {

class SlabRunner {
 public:
  SlabRunner(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory)
      : run_(run),
        problem_(run.problem),
        shape_(run.planner.shape),
        task_(task),
        code_(task.code),
        memory_(memory),
        access_(task.job.route->access),
        image_(run.plans.boxes[task.first].image),
        output_(problem_.y, {problem_.type, problem_.out_layout}, problem_.depth,
                shape_.bin_count()),
        stage_lanes_(Packer::stride_for(code_.lanes)) {
    args_.drain = {};
    args_.stream = 0;
  }

  void run() {
    if (access_ == Access::packed) mark_touched();
    if (run_.policy.writes_output()) {
      const int64_t pixel = output_.bytes(problem_.depth), piece = output_.bytes(code_.lanes);
      args_.bin_stride = pixel;
      args_.stream = run_.stream && offset_in_line(output_of(task_.first, 0)) == 0 &&
                     pixel % cache_line == 0 && piece % cache_line == 0 &&
                     (piece >= 256 || piece == pixel);
    } else if (code_.writes_blocks) {
      args_.bin_stride = output_.bytes(block_of(problem_.out_layout));
      // Parts of lines are not streamed: with more blocks than write buffers that is 5x slower.
      args_.stream = run_.stream && args_.bin_stride == cache_line &&
                     offset_in_line(output_of(task_.first, 0)) == 0;
    } else {
      args_.bin_stride = stage_lanes_ * int64_t{sizeof(float)};
    }
    if (shape_.grouping == Grouping::per_bin) {
      bin_by_bin();
    } else {
      box_by_box();
    }
    finish_drain(args_.drain);
    if (run_.stream) fence_streams();
  }

 private:
  TouchedMap touched() const { return {memory_.touched, touched_pixels(shape_, problem_)}; }
  Packer::Work packing() const {
    return {.problem = problem_,
            .image = image_,
            .first_d = task_.first_d,
            .touched = touched(),
            .slab = memory_.slab,
            .detour = memory_.detour};
  }

  void mark_touched() {
    if (*memory_.marked == task_.run_id) return;
    *memory_.marked = task_.run_id;
    TouchedMap map = touched();
    // Boxes that cover the map many times over leave too little out to be worth the marking.
    const double reach = task_.job.demand.reach / static_cast<double>(task_.job.parts);
    const bool all = reach > 8 * static_cast<double>(touched_pixels(shape_, problem_));
    map.fill(all);
    if (all) return;
    for (int64_t box = task_.first; box < task_.last; ++box) {
      map.mark(run_.planner, run_.plans.y(box), run_.plans.x(box));
    }
  }

  // Points the kernel at the pixels of `group`, whose taps count from the virtual map's start.
  void select_source(int group) {
    const int64_t skipped = group * problem_.map_pixels() * code_.pixel_stride;
    if (access_ == Access::packed) {
      code_.packer.prepare(packing(), group);
      args_.src = memory_.slab;
      args_.bias = Packer::packs_groups_singly(shape_, problem_) ? -skipped : 0;
      return;
    }
    const Place input(problem_.x, {problem_.type, problem_.layout}, problem_.channels,
                      problem_.map_pixels());
    args_.bias = -skipped;
    if (access_ == Access::direct) {
      args_.src = input.at(image_, task_.first_d, 0).data;
      args_.block_stride = input.bytes(input.strides.block);
      return;
    }
    for (int lane = 0; lane < code_.lanes; ++lane) {
      const int64_t channel = input_channel(shape_, problem_.depth, task_.first_d + lane, group);
      lane_offsets_[lane] = input.bytes(input.strides.channel(channel));
    }
    args_.src = input.at(image_, 0, 0).data;
    args_.lane_offsets = lane_offsets_.data();
  }

  std::byte* output_of(int64_t box, int64_t bin) const {
    return output_.data +
           output_.bytes(output_.strides.at(run_.plans.boxes[box].row, task_.first_d, bin));
  }

  void pool(const jit::PoolItem* items, int64_t count, int rows, int columns) {
    args_.items = items;
    args_.item_count = count;
    args_.rows = rows;
    args_.columns = columns;
    code_.pool(args_);
  }

  void box_by_box() {
    select_source(0);
    if (run_.policy.writes_output()) return to_output();
    if (!code_.writes_blocks) return through_stage();
    if (run_.stream && args_.stream == 0) return through_buffers();
    to_output();
  }

  void to_output() {
    std::array<jit::PoolItem, 32> items;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int64_t first = task_.first; first < task_.last; first += std::ssize(items)) {
      const int64_t count = std::min(std::ssize(items), task_.last - first);
      for (int64_t i = 0, box = first; i < count; ++i, ++box) {
        items[i] = {run_.plans.y(box), run_.plans.x(box), output_of(box, 0)};
      }
      pool(items.data(), count, shape_.bins[axis_y], shape_.bins[axis_x]);
    }
  }

  // Two buffers take turns: one is filled while the other leaves.
  void through_buffers() {
    for (int64_t box = task_.first; box < task_.last; ++box) {
      std::byte* const target = output_of(box, 0);
      std::byte* const ready = memory_.ready + offset_in_line(target) +
                               box % 2 * ready_bytes(shape_, problem_, code_.lanes);
      const jit::PoolItem item{run_.plans.y(box), run_.plans.x(box), ready};
      pool(&item, 1, shape_.bins[axis_y], shape_.bins[axis_x]);
      finish_drain(args_.drain);
      args_.drain = start_drain(ready, target, output_.bytes(code_.lanes * shape_.bin_count()));
    }
  }

  void through_stage() {
    const int rows = shape_.bins[axis_y], columns = shape_.bins[axis_x];
    for (int64_t box = task_.first; box < task_.last; ++box) {
      jit::PoolItem item{run_.plans.y(box), run_.plans.x(box), memory_.stage};
      for (int row = 0; row < rows;) {
        const int count = std::min(run_.staged_rows, rows - row);
        pool(&item, 1, count, columns);
        unstage(box, memory_.stage, stage_lanes_, int64_t{row} * columns, int64_t{count} * columns);
        row += count;
        if (row == rows) break;
        for (int i = 0; i < count; ++i) item.y = next_bin(item.y);
      }
    }
  }

  // Each bin has channels of its own, so all boxes take their turn while those are in the cache.
  void bin_by_bin() {
    const int64_t count = task_.last - task_.first;
    const PoolShape shape = shape_;  // a copy, which stores to the items cannot change
    jit::PoolItem* items = memory_.items;
    for (int bin = 0; bin < shape.bin_count(); ++bin) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t box = task_.first + i;
        jit::PoolItem& item = items[i];
        if (bin == 0) {
          item = {run_.plans.y(box), run_.plans.x(box), nullptr};
        } else {
          advance_to(bin, shape, run_.plans.x(box), item.y, item.x);
        }
        item.dst = run_.policy.writes_output() ? static_cast<void*>(output_of(box, bin))
                                               : memory_.stage + (bin * count + i) * stage_lanes_;
      }
      select_source(bin);
      pool(items, count, 1, 1);
    }
    if (run_.policy.writes_output()) return;
    for (int64_t i = 0; i < count; ++i) {
      unstage(task_.first + i, memory_.stage + i * stage_lanes_, count * stage_lanes_, 0,
              shape_.bin_count());
    }
  }

  void unstage(int64_t box, const float* stage, int64_t stride, int64_t first_bin, int64_t bins) {
    const Place from(stage, {DataType::f32, Layout::nspc}, stride, bins);
    const int64_t block = std::max(block_of(problem_.out_layout), 1),
                  end = task_.first_d + code_.lanes;
    const int64_t padding = end == problem_.depth ? round_up(end, block) - end : 0;
    Place to = output_.at(run_.plans.boxes[box].row, 0, first_bin);
    if (task_.first_d % block != 0 || (end + padding) % block != 0) {
      // The slab shares a block with another task's.
      return move_elements(from, 0, to, task_.first_d, code_.lanes, bins, padding);
    }
    to = to.at(0, task_.first_d, 0);
    if (!run_.stream || run_.staged_rows < shape_.bins[axis_y])
      return code_.unstage(from, to, bins);
    // A box's slab is one piece of the output. It is laid out in the cache, and leaves from there.
    finish_drain(args_.drain);
    std::byte* const target = to.data;
    to.data = memory_.ready + offset_in_line(target);
    code_.unstage(from, to, bins);
    args_.drain = start_drain(to.data, target, to.bytes((code_.lanes + padding) * bins));
  }

  jit::PoolArgs args_;  // NOLINT(cppcoreguidelines-pro-type-member-init): mostly a work area
  const PoolRun& run_;
  const PoolProblem& problem_;
  const PoolShape& shape_;
  const SlabTask& task_;
  const SlabCode& code_;
  const WorkerMemory& memory_;
  const Access access_;
  const int64_t image_;
  const Place output_;
  const int64_t stage_lanes_;
  std::array<int64_t, 16> lane_offsets_{};
};

}  // namespace

int64_t touched_pixels(const PoolShape& shape, const PoolProblem& problem) {
  return problem.map_pixels() * shape.group_count();
}

int64_t ready_bytes(const PoolShape& shape, const PoolProblem& problem, int lanes) {
  const int64_t elements = round_up(lanes, 16) * shape.bin_count();
  return round_up(elements * static_cast<int64_t>(size_of(problem.type)), cache_line) + cache_line;
}

void run_slab_task(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory) {
  if (task.job.route->access != Access::zeros) return SlabRunner(run, task, memory).run();
  const PoolProblem& p = run.problem;
  const Place output(p.y, {p.type, p.out_layout}, p.depth, run.planner.shape.bin_count());
  if (task.first_d != 0) return;
  for (int64_t box = task.first; box < task.last; ++box) {
    std::memset(output.at(run.plans.boxes[box].row, 0, 0).data, 0,
                output.bytes(output.strides.image));
  }
}

}  // namespace roikit
