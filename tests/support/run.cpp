#include "tests/support/run.hpp"

#include <cstring>
#include <latch>
#include <numeric>
#include <thread>

#include "perf/cases/trial.hpp"
#include "runtime/context.hpp"
#include "tests/support/allocations.hpp"

namespace roikit::test {
namespace {

class Shuffler final : public Probe {
 public:
  explicit Shuffler(int64_t seed) : seed_(seed) {}

  int64_t task_at(int64_t turn, int64_t tasks) override {
    // Without this, one thread would finish most loops before another had its turn on a core.
    std::this_thread::yield();
    // A step that shares no factor with the count meets each task once.
    int64_t step = tasks * 5 / 8 + 1;
    while (std::gcd(step, tasks) != 1) ++step;
    return (seed_ + turn * step) % tasks;
  }

  void took(std::string_view route) override {
    if (std::ranges::count(routes_taken(), route) == 0) routes_taken().push_back(route);
  }

  double weigh(std::string_view route, std::span<const double> /*work*/, double cycles) override {
    constexpr double prohibitive = 1e9;
    return forced_route().empty() || route == forced_route() ? cycles : prohibitive * (1 + cycles);
  }

 private:
  int64_t seed_;
};

void on_fresh_threads(int count, Task task) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      task(i);
    });
  }
}

}  // namespace

std::vector<std::string_view>& routes_taken() {
  static std::vector<std::string_view> routes;
  return routes;
}

std::string_view& forced_route() {
  static std::string_view route;
  return route;
}

std::vector<Tensor> run(const Node& node, const PrimitiveDesc& desc, const Inputs& inputs,
                        int threads, Guard guard) {
  if (desc.device != Device::cpu) {
    cases::Trial trial(node, desc, inputs, 1);
    trial.run();
    return trial.outputs();
  }
  const Primitive primitive = node.create(desc);
  std::vector<Guarded> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    cases::poison_padding(buffers.emplace_back(
        converted(inputs[i], desc.inputs[i].type, desc.inputs[i].layout), guard));
  }
  const std::vector<TensorView> in(buffers.begin(), buffers.end());
  std::vector<Guarded> outputs;
  outputs.reserve(desc.outputs.size());
  for (std::size_t i = 0; i < desc.outputs.size(); ++i) {
    outputs.emplace_back(primitive.output_desc(i, in), guard);
  }
  Context context = threads <= 2 ? Context::with_threads(threads)
                                 : Context::with_executor(on_fresh_threads, threads);
  static int runs = 0;
  Shuffler shuffler(++runs);
  state_of(context).probe = &shuffler;
  routes_taken().reserve(16);  // so that the call itself allocates nothing
  const std::size_t bytes = primitive.scratch_bytes(context, in);
  const Guarded scratch({{static_cast<int64_t>(bytes + 1) / 2}, DataType::f16}, guard);
  // As floats these are NaN, 12.1, -48.6 and 3e38, and as indices they are all far out of range.
  constexpr std::array junk{0xff, 0x41, 0xc2, 0x7f};
  std::memset(scratch.data(), junk.at(runs % junk.size()), bytes);
  context.use_scratch(scratch.data(), bytes);
  const std::vector<TensorView> out(outputs.begin(), outputs.end());
  const int allocations = allocations_of([&] { primitive.execute(context, in, out); });
  if (threads == 1) {
    EXPECT_EQ(allocations, 0) << cases::describe(desc);
  }
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Guarded& output : outputs) results.push_back(output.copy());
  return results;
}

}  // namespace roikit::test
