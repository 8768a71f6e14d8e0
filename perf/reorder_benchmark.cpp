// Every reorder beside a memcpy of the larger of its two tensors, on one thread. The counter
// `x_memcpy` is the ratio of their best times.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "roikit/roikit.hpp"

namespace roikit {
namespace {

template <class Body>
double seconds_of(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  benchmark::ClobberMemory();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void time_reorder(benchmark::State& state, const TensorDesc& from, const TensorDesc& to) {
  const TensorDesc& larger = from.bytes() > to.bytes() ? from : to;
  const Tensor source(larger), target(larger);
  std::memset(source.data(), 0x3c, larger.bytes());  // a normal number in every precision
  std::memset(target.data(), 0, larger.bytes());
  const Primitive primitive = make_reorder(from, to.type, to.layout);
  Context context = Context::with_threads(1);
  double best = 1e9, best_copy = 1e9;
  while (state.KeepRunning()) {
    best_copy = std::min(
        best_copy, seconds_of([&] { std::memcpy(target.data(), source.data(), larger.bytes()); }));
    const double seconds = seconds_of([&] {
      primitive.execute(context, {{source.data(), from}}, {{target.data(), to}});
    });
    state.SetIterationTime(seconds);
    best = std::min(best, seconds);
  }
  state.counters["x_memcpy"] = best / best_copy;
  state.SetLabel(primitive.name());
}

bool register_reorders() {
  std::vector<std::pair<DataType, Layout>> formats;
  for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
    for (const Layout layout : {Layout::ncsp, Layout::nspc, Layout::nChw8c, Layout::nChw16c}) {
      formats.emplace_back(type, layout);
    }
  }
  for (const Shape& shape : {Shape{1, 256, 200, 304}, Shape{1000, 256, 7, 7}, Shape{8, 255, 76, 76},
                             Shape{4, 3, 800, 1216}}) {
    for (const auto& [from_type, from_layout] : formats) {
      for (const auto& [to_type, to_layout] : formats) {
        const std::string title =
            fmt::format("reorder/{}x{}x{}x{}/{}_{}/{}_{}", shape[0], shape[1], shape[2], shape[3],
                        name(from_type), name(from_layout), name(to_type), name(to_layout));
        benchmark::RegisterBenchmark(title.c_str(), time_reorder,
                                     TensorDesc{shape, from_type, from_layout},
                                     TensorDesc{shape, to_type, to_layout})
            ->UseManualTime()
            ->Iterations(5)
            ->Unit(benchmark::kMillisecond);
      }
    }
  }
  return true;
}

[[maybe_unused]] const bool registered = register_reorders();

}  // namespace
}  // namespace roikit
