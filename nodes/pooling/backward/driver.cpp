// The generated path of the pooling gradients. For each map it files the boxes, and cuts the
// gradient into the tasks of band_task.hpp.
#include "nodes/pooling/backward/band_task.hpp"
#include "nodes/pooling/backward/node.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

// A band's sums should stay in the cache from their zeroing to their writing. But a box is packed
// again for each band that it reaches.
constexpr int64_t most_band_bytes = 2 << 20;

class JitBackward final : public BackwardKernel {
 public:
  JitBackward(const BackwardDefinition& definition, Isa isa, const PrimitiveDesc& desc)
      : BackwardKernel(definition.signature),
        levels_(definition.levels),
        isa_(isa),
        code_(isa, signature_, desc) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    int64_t most = 0;
    for (int level = 0; level < signature_.levels(); ++level) {
      const PoolProblem p = signature_.problem(inputs, level);
      Carver carver;
      carver.take<signed char>(p.boxes);
      lay_out(carver, p, level, threads);
      most = std::max(most, carver.used());
    }
    return most;
  }

  void execute(const Call& call) const override {
    Carver carver(call.scratch);
    auto* const levels = carver.take<signed char>(call.inputs[1].shape()[0]);
    assign_levels(call, levels);
    for (int level = 0; level < signature_.levels(); ++level)
      run(call, problem_of(call, level, levels), carver);
  }

 private:
  struct Memory {
    FiledBoxes boxes;
    // Each worker has so many values of each of the three.
    int64_t sums_a_worker, packed_a_worker;
    float *sums, *packed_bins;
    int32_t* packed_places;
  };

  int64_t virtual_pixels(const PoolProblem& p) const {
    return code_.shape.group_count() * p.map_pixels();
  }
  int64_t longest_band() const {
    return most_band_bytes / (code_.slabs.width * int64_t{sizeof(float)});
  }

  Memory lay_out(Carver& carver, const PoolProblem& p, int level, int threads) const {
    constexpr int64_t line = cache_line / sizeof(float);
    const int width = code_.slabs.width;
    const int64_t sums = round_up(std::min(virtual_pixels(p), longest_band()) * width, line);
    const int64_t packed = round_up(code_.most_packed_bins * width, line);
    const Planner* planner = signature_.takes_argmax ? nullptr : levels_[level].planner.get();
    return {.boxes = FiledBoxes(carver, planner, p, threads),
            .sums_a_worker = sums,
            .packed_a_worker = packed,
            .sums = carver.take<float>(threads * sums),
            .packed_bins = carver.take<float>(threads * packed),
            .packed_places = carver.take<int32_t>(signature_.takes_argmax ? threads * packed : 0)};
  }

  // As long as it may be, unless the workers would then be short of tasks.
  int64_t band_length(const PoolProblem& p, int workers) const {
    constexpr int64_t tasks_a_worker = 3, shortest = 256;
    const int64_t pixels = virtual_pixels(p);
    const int64_t for_workers =
        workers == 1 ? 1 : ceil_div(tasks_a_worker * workers, p.batch * code_.slabs.count());
    const int64_t bands =
        std::max(ceil_div(pixels, longest_band()), std::min(for_workers, pixels / shortest));
    return ceil_div(pixels, bands);
  }

  void run(const Call& call, const PoolProblem& p, Carver carver) const {
    const PoolReference<float>& reference = levels_[p.level].in_f32;
    Memory memory = lay_out(carver, p, p.level, call.threads);
    if (!memory.boxes.file(call, isa_, reference.scale)) check_values(call.inputs);
    if (p.batch == 0) return;
    // Each value that is read or written takes about a cycle.
    const int64_t values =
        p.depth * (memory.boxes.size() * code_.shape.bin_count() + p.batch * virtual_pixels(p));
    const int workers = useful_threads(call.threads, static_cast<double>(values));
    const int64_t length = band_length(p, workers), slabs = code_.slabs.count();
    const int64_t bands = ceil_div(virtual_pixels(p), length);
    const std::optional<Places> places =
        signature_.takes_argmax ? std::optional(Places(call.inputs)) : std::nullopt;
    parallel_tasks(call.context, workers, p.batch * slabs * bands, [&](int64_t task, int worker) {
      const int64_t first = task % bands * length, packed = worker * memory.packed_a_worker;
      BandTask{.code = code_,
               .p = p,
               .boxes = memory.boxes,
               .reference = reference,
               .places = places,
               .image = task / (slabs * bands),
               .slab = task / bands % slabs,
               .worker = worker,
               .band = {memory.sums + worker * memory.sums_a_worker, first,
                        std::min(length, virtual_pixels(p) - first)},
               .packed_bins = memory.packed_bins + packed,
               .packed_places = places ? memory.packed_places + packed : nullptr}
          .run();
    });
  }

  std::vector<PoolDefinition> levels_;
  Isa isa_;
  BandCode code_;
};

}  // namespace

std::unique_ptr<Kernel> make_jit_backward(const BackwardDefinition& definition, Isa isa,
                                          const PrimitiveDesc& desc) {
  return std::make_unique<JitBackward>(definition, isa, desc);
}

}  // namespace roikit
