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
      if (run.run_type == Run::RT_Iteration)
        milliseconds.push_back(1e3 * run.real_accumulated_time);
    }
  }
  std::vector<double> milliseconds;
};

Timing repeat(const TimedCalls& work, int calls, int runs) {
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
  return timing_of(collector.milliseconds);
}

}  // namespace

Timing timing_of(std::vector<double> milliseconds) {
  std::sort(milliseconds.begin(), milliseconds.end());
  const auto quarter = [&](std::size_t k) { return milliseconds.at(k * milliseconds.size() / 4); };
  return {quarter(0), quarter(2), (quarter(3) - quarter(1)) / std::max(quarter(2), 1e-9)};
}

Timing measure(const TimedCalls& work, double seconds) {
  work(1);  // pays for page faults and scratch
  const double once = std::max(work(1), 1e-8);
  // A run must dwarf the clock's step and, on a GPU, the latency of its first launch.
  constexpr double shortest_run = 500e-6;
  const int calls = static_cast<int>(std::clamp(shortest_run / once, 1.0, 10000.0));
  const int runs = static_cast<int>(std::clamp(seconds / (once * calls), 3.0, 500.0));
  return repeat(work, calls, runs);
}

Timing measure_cold(const TimedCalls& work, const std::function<void()>& evict) {
  work(1);
  const auto after_evicting = [&](int calls) {
    evict();
    return work(calls);
  };
  return repeat(after_evicting, 1, 11);
}

}  // namespace roikit::perf
