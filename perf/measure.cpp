#include "perf/measure.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <vector>

namespace roikit::perf {
namespace {

class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) seconds.push_back(run.real_accumulated_time);
    }
  }
  std::vector<double> seconds;
};

}  // namespace

Timing measure(const TimedCalls& work, double seconds) {
  work(1);  // pays for page faults and scratch
  const double once = std::max(work(1), 1e-8);
  // A run must dwarf the clock's step and, on a GPU, the latency of its first launch.
  constexpr double shortest_run = 500e-6;
  const int calls = static_cast<int>(std::clamp(shortest_run / once, 1.0, 10000.0));
  const int runs = static_cast<int>(std::clamp(seconds / (once * calls), 3.0, 500.0));

  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark("roikit",
                               [&](benchmark::State& state) {
                                 while (state.KeepRunning())
                                   state.SetIterationTime(work(calls) / calls);
                               })
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(runs);
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector, ".");
  benchmark::ClearRegisteredBenchmarks();
  std::vector<double>& times = collector.seconds;
  std::sort(times.begin(), times.end());
  return {1e3 * times.at(0), 1e3 * times.at(times.size() / 2)};
}

}  // namespace roikit::perf
