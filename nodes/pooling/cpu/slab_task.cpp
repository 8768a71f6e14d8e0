// The writing side of a task. By the route's Output, a box's bins go one of these ways:
//
//   channels_last   kernel ─▶ output
//   blocks          kernel ─▶ output, or          kernel ─▶ ready ─▶ output
//   staged          kernel ─▶ stage ─▶ output, or kernel ─▶ stage ─▶ ready ─▶ output
//
// A large output is written with streaming stores, which must fill whole cache lines. Where the
// kernel's own stores would not, a box's slab is first laid out in `ready`, and the kernel *drains*
// it from there while it computes the next box.
#include "nodes/pooling/cpu/slab_task.hpp"

#include "jit/x86/stream.hpp"
#include "nodes/pooling/cpu/slab_source.hpp"

namespace roikit {
namespace {

class SlabWriter {
 public:
  SlabWriter(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory)
      : source_(run, task, memory),
        run_(run),
        task_(task),
        memory_(memory),
        problem_(run.problem),
        shape_(run.planner.shape),
        lanes_(task.code.lanes),
        output_(problem_.y, {problem_.out_type, problem_.out_layout}, problem_.depth,
                shape_.bin_count()) {}

  void write() {
    switch (task_.job.route->output) {
      case Output::channels_last: write_channels_last(); break;
      case Output::blocks: write_blocks(); break;
      case Output::staged: write_staged(); break;
    }
    finish_drain(source_.args.drain);
    if (run_.streams_output) fence_streams();
  }

 private:
  void write_channels_last() {
    const int64_t pixel = output_.bytes(problem_.depth), piece = output_.bytes(lanes_);
    const bool fills_lines = starts_a_line() && pixel % cache_line == 0 && piece % cache_line == 0;
    source_.args.bin_stride = pixel;
    source_.args.stream = run_.streams_output && fills_lines &&
                          (piece >= RouteRules::streamed_piece || piece == pixel);
    if (shape_.grouping != Grouping::per_bin) return straight_to_output();
    bin_by_bin([&](int64_t box, int bin) { return output_of(box, bin); });
  }

  void write_blocks() {
    source_.args.bin_stride = output_.bytes(block_of(problem_.out_layout));
    // Parts of lines are not streamed: with more blocks than write buffers that is 5x slower.
    const bool fills_lines = starts_a_line() && source_.args.bin_stride == cache_line;
    source_.args.stream = run_.streams_output && fills_lines;
    if (!run_.streams_output || fills_lines) return straight_to_output();
    // Two buffers take turns: one is filled while the other leaves.
    source_.select(0);
    for (int64_t box = task_.first; box < task_.last; ++box) {
      std::byte* const target = output_of(box, 0);
      std::byte* const ready =
          memory_.ready + box % 2 * run_.scratch.ready_bytes() + offset_in_line(target);
      const jit::PoolItem item = source_.item(box, ready);
      source_.pool({&item, 1}, shape_.bins[axis_y], shape_.bins[axis_x]);
      finish_drain(source_.args.drain);
      source_.args.drain = start_drain(ready, target, output_.bytes(lanes_ * shape_.bin_count()));
    }
  }

  void write_staged() {
    const int64_t stride = Packer::stride_for(lanes_);
    source_.args.bin_stride = output_.bytes(stride);
    if (shape_.grouping == Grouping::per_bin) {
      // The stage is [bin][box][lane].
      const int64_t boxes = task_.last - task_.first;
      const auto staged = [&](int64_t box, int bin) {
        return memory_.stage + (bin * boxes + box - task_.first) * source_.args.bin_stride;
      };
      bin_by_bin(staged);
      for (int64_t box = task_.first; box < task_.last; ++box)
        unstage(box, staged(box, 0), boxes * stride, 0, shape_.bin_count());
      return;
    }
    source_.select(0);
    const int rows = shape_.bins[axis_y], columns = shape_.bins[axis_x];
    const int staged_rows = run_.scratch.staged_rows();
    for (int64_t box = task_.first; box < task_.last; ++box) {
      jit::PoolItem item = source_.item(box, memory_.stage);
      for (int row = 0; row < rows; row += staged_rows) {
        const int count = std::min(staged_rows, rows - row);
        const int rows_just_pooled = row == 0 ? 0 : staged_rows;
        for (int i = 0; i < rows_just_pooled; ++i) item.y = next_bin(item.y);
        source_.pool({&item, 1}, count, columns);
        unstage(box, memory_.stage, stride, int64_t{row} * columns, int64_t{count} * columns);
      }
    }
  }

  // Several boxes go into one call of the kernel, since a small box costs little more than a call.
  void straight_to_output() {
    std::array<jit::PoolItem, 32> items;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const int64_t step = std::min(std::ssize(items), source_.most_items());
    source_.select(0);
    for (int64_t first = task_.first; first < task_.last; first += step) {
      const int64_t count = std::min(step, task_.last - first);
      for (int64_t i = 0; i < count; ++i)
        items[i] = source_.item(first + i, output_of(first + i, 0));
      source_.pool(std::span(items).first(count), shape_.bins[axis_y], shape_.bins[axis_x]);
    }
  }

  // Each bin has channels of its own, so all boxes take their turn while those are in the cache.
  template <class Destination>
  void bin_by_bin(const Destination& destination) {
    const std::span items(memory_.items, task_.last - task_.first);
    const PoolShape shape = shape_;  // a copy, which stores to the items cannot change
    for (int bin = 0; bin < shape.bin_count(); ++bin) {
      int64_t box = task_.first;
      for (jit::PoolItem& item : items) {
        if (bin == 0) {
          item = source_.item(box, nullptr);
        } else {
          advance_to(bin, shape, run_.plans.x(box), item.y, item.x);
        }
        item.dst = destination(box++, bin);
      }
      source_.select(bin);
      source_.pool(items, 1, 1);
    }
  }

  // Turns some bins of a box, which are `stride` elements apart, to the output's layout.
  void unstage(int64_t box, const std::byte* stage, int64_t stride, int64_t first_bin,
               int64_t bins) {
    const Place from(stage, {problem_.out_type, Layout::nspc}, stride, bins);
    const int64_t block = std::max(block_of(problem_.out_layout), 1), end = task_.first_d + lanes_;
    const int64_t padding = end == problem_.depth ? round_up(end, block) - end : 0;
    Place to = output_.at(run_.plans.boxes[box].row, 0, first_bin);
    const bool shares_a_block = task_.first_d % block != 0 || (end + padding) % block != 0;
    if (shares_a_block) return move_elements(from, 0, to, task_.first_d, lanes_, bins, padding);
    to = to.at(0, task_.first_d, 0);
    // Only a whole box's slab is one piece of the output, as a drain needs.
    if (!run_.streams_output || bins < shape_.bin_count())
      return task_.code.unstage(from, to, bins);
    finish_drain(source_.args.drain);
    std::byte* const target = to.data;
    to.data = memory_.ready + offset_in_line(target);
    task_.code.unstage(from, to, bins);
    source_.args.drain = start_drain(to.data, target, to.bytes((lanes_ + padding) * bins));
  }

  std::byte* output_of(int64_t box, int64_t bin) const {
    return output_.at(run_.plans.boxes[box].row, task_.first_d, bin).data;
  }
  bool starts_a_line() const { return offset_in_line(output_of(task_.first, 0)) == 0; }

  SlabSource source_;
  const PoolRun& run_;
  const SlabTask& task_;
  const WorkerMemory& memory_;
  const PoolProblem& problem_;
  const PoolShape& shape_;
  const int64_t lanes_;
  const Place output_;
};

// The first class's task clears all channels.
void write_zeros(const PoolRun& run, const SlabTask& task) {
  if (task.first_d != 0) return;
  clear_boxes(run.problem, run.planner.shape,
              {run.plans.boxes + task.first, run.plans.boxes + task.last});
}

}  // namespace

void run_slab_task(const PoolRun& run, const SlabTask& task, const WorkerMemory& memory) {
  if (task.job.route->access == Access::zeros) return write_zeros(run, task);
  SlabWriter(run, task, memory).write();
}

}  // namespace roikit
