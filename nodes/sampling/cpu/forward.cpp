// Deformable attention on generated code.
#include "nodes/sampling/cpu/block.hpp"
#include "nodes/sampling/cpu/head.hpp"
#include "nodes/sampling/kernels.hpp"
#include "runtime/parallel.hpp"

namespace roikit::sampling {
namespace {

// How a call is shared out. A task is a part of an image's queries: in one head if that is packed,
// and else in all heads, since those share pages and cache lines.
struct Plan {
  Plan(const Problem& p, int threads) : workers(useful_threads(threads, cycles_of(p))) {
    const int64_t heads = std::max<int64_t>(p.images * p.heads, 1);
    parts = ceil_div(workers, heads);
    packs = is_dense(p, parts);
    if (!packs) parts = workers == 1 ? 1 : ceil_div(int64_t{4} * workers, p.images);
    tasks = p.images * (packs ? p.heads : 1) * parts;
  }

  int workers;
  int64_t parts = 0, tasks = 0;
  bool packs = false;
};

struct Memory {
  Memory(Carver& carver, const Problem& p, const Plan& plan)
      : a_pack(plan.packs ? round_up(p.pixels * p.channels, cache_line) : 0),
        blocks(carver.take<Block>(plan.workers)),
        packs(carver.take<float>(plan.workers * a_pack)) {}

  int64_t a_pack;
  Block* blocks;
  float* packs;
};

class Forward final : public HostKernel {
 public:
  Forward(const Params& params, Isa isa, int64_t channels, DataType type)
      : HostKernel(params, Pass::forward),
        isa_(isa),
        pack_(isa, channels, type, DataType::f32),
        sum_packed_(jit::make_corner_sum, isa, channels, DataType::f32, type),
        sum_in_place_(jit::make_corner_sum, isa, channels, type, type) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const Problem p = problem_of(inputs);
    Carver carver;
    const Memory memory(carver, p, Plan(p, threads));
    return carver.used();
  }

  void execute(const Call& call) const override {
    const Problem p = problem_of(call.inputs).read_levels();
    const Plan plan(p, call.threads);
    Carver carver(call.scratch);
    const Memory memory(carver, p, plan);
    const int64_t a_part = ceil_div(p.queries, plan.parts), step = Block::most_queries(p);
    const int64_t groups = plan.packs ? p.heads : 1, heads_a_group = p.heads / groups;
    parallel_tasks(call.context, plan.workers, plan.tasks, [&](int64_t task, int worker) {
      const int64_t first = task % plan.parts * a_part, last = std::min(p.queries, first + a_part);
      const int64_t first_head = task / plan.parts % groups, image = task / plan.parts / groups;
      const jit::Strided pack = packed_in(p, memory.packs + worker * memory.a_pack);
      if (plan.packs) pack_(pixels_of(p, p.value, image, first_head), pack, p.pixels);
      Block& block = memory.blocks[worker];
      block.start(p, isa_);
      for (int64_t query = first; query < last; query += step) {
        for (int64_t head = first_head; head < first_head + heads_a_group; ++head) {
          block.take(p.row_of(image, query, head), std::min(step, last - query));
          jit::CornerArgs args = block.args_for(call.outputs[0].data());
          args.pixels = plan.packs ? pack : pixels_of(p, p.value, image, head);
          (plan.packs ? sum_packed_ : sum_in_place_)(args);
        }
      }
    });
  }

 private:
  Isa isa_;
  HeadCopy pack_;
  OverCorners sum_packed_, sum_in_place_;
};

}  // namespace

std::unique_ptr<Kernel> make_jit_forward(const Params& params, Isa isa, const PrimitiveDesc& desc) {
  return std::make_unique<Forward>(params, isa, desc.input_shapes[0][3], desc.precision);
}

}  // namespace roikit::sampling
