// The gradient of deformable attention on generated code. A task owns one head of one image, and
// adds its points in their order, so the bits do not depend on the threads.
#include <cstring>

#include "nodes/sampling/cpu/block.hpp"
#include "nodes/sampling/cpu/head.hpp"
#include "nodes/sampling/kernels.hpp"
#include "runtime/parallel.hpp"

namespace roikit::sampling {
namespace {

struct Plan {
  Plan(const Problem& p, int threads)
      : packs_values(is_dense(p)), packs_sums(packs_values || p.type != DataType::f32) {
    const double cycles = 3 * cycles_of(p) + static_cast<double>(p.element_of(p.images, 0, 0)) / 2;
    workers =
        static_cast<int>(std::min<int64_t>(useful_threads(threads, cycles), p.images * p.heads));
  }

  bool packs_values;
  bool packs_sums;  // or else they are added up in the output itself
  int workers = 0;
};

// One worker's.
struct Memory {
  Memory(Carver& carver, const Problem& p, const Plan& plan)
      : block(carver.take<Block>(1)),
        spare_sums(carver.take<float>(jit::CornerConfig::most_lanes)),
        values(carver.take<float>(plan.packs_values ? p.pixels * p.channels : 0)),
        sums(carver.take<float>(plan.packs_sums ? p.pixels * p.channels : 0)) {}

  static int64_t bytes(const Problem& p, const Plan& plan) {
    Carver carver;
    const Memory memory(carver, p, plan);
    return carver.used();
  }

  Block* block;
  float *spare_sums, *values, *sums;
};

class Backward final : public HostKernel {
 public:
  Backward(const Params& params, Isa isa, int64_t channels, DataType type)
      : HostKernel(params, Pass::backward),
        isa_(isa),
        pack_(isa, channels, type, DataType::f32),
        unpack_(isa, channels, DataType::f32, type),
        on_packed_(jit::make_corner_gradient, isa, channels, DataType::f32, type),
        in_place_(jit::make_corner_gradient, isa, channels, type, type) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const Problem p = problem_of(inputs);
    const Plan plan(p, threads);
    return plan.workers * Memory::bytes(p, plan);
  }

  void execute(const Call& call) const override {
    const Problem p = problem_of(call.inputs).read_levels();
    const Plan plan(p, call.threads);
    const GradientTensors gradients = GradientTensors::of(call);
    if (!plan.packs_sums) {
      const int64_t count = p.element_of(p.images, 0, 0);
      parallel_ranges(call, count, static_cast<double>(count) / 2,
                      [&](int64_t first, int64_t last) {
                        std::memset(static_cast<float*>(gradients.of_value) + first, 0,
                                    (last - first) * sizeof(float));
                      });
    }
    parallel_tasks(call.context, plan.workers, p.images * p.heads, [&](int64_t task, int worker) {
      Carver carver(call.scratch + worker * Memory::bytes(p, plan));
      take_head(p, plan, Memory(carver, p, plan), task / p.heads, task % p.heads, gradients);
    });
  }

 private:
  void take_head(const Problem& p, const Plan& plan, const Memory& memory, int64_t image,
                 int64_t head, const GradientTensors& gradients) const {
    const jit::Strided own_values = pixels_of(p, p.value, image, head);
    const jit::Strided own_sums = pixels_of(p, gradients.of_value, image, head);
    const jit::Strided values = plan.packs_values ? packed_in(p, memory.values) : own_values;
    const jit::Strided sums = plan.packs_sums ? packed_in(p, memory.sums) : own_sums;
    if (plan.packs_values) pack_(own_values, values, p.pixels);
    if (plan.packs_sums) std::memset(sums.start, 0, p.pixels * sums.stride);
    std::fill_n(memory.spare_sums, jit::CornerConfig::most_lanes, 0.F);  // junk may be subnormal
    Block& block = *memory.block;
    block.start(p, isa_);
    const int64_t step = Block::most_queries(p);
    for (int64_t query = 0; query < p.queries; query += step) {
      block.take(p.row_of(image, query, head), std::min(step, p.queries - query));
      jit::CornerArgs args = block.args_for(gradients.of_output);
      args.pixels = values;
      args.sums = sums;
      args.spare_sums = memory.spare_sums;
      args.dots = block.fresh_dots();
      (plan.packs_values ? on_packed_ : in_place_)(args);
      block.store_gradients(gradients);
    }
    if (plan.packs_sums) unpack_(sums, own_sums, p.pixels);
  }

  Isa isa_;
  HeadCopy pack_, unpack_;
  OverCorners on_packed_, in_place_;
};

}  // namespace

std::unique_ptr<Kernel> make_jit_backward(const Params& params, Isa isa,
                                          const PrimitiveDesc& desc) {
  return std::make_unique<Backward>(params, isa, desc.input_shapes[1][3], desc.precision);
}

}  // namespace roikit::sampling
