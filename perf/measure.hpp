// Times a piece of work through Google Benchmark.
#pragma once

#include <functional>
#include <vector>

namespace roikit::perf {

struct Timing {
  double best_ms = 0, median_ms = 0;
  double spread = 0;  ///< The middle half of the runs lie within this share of the median.
};

Timing timing_of(std::vector<double> milliseconds);

/// Makes some calls, and returns the seconds that they took by whichever clock suits their device.
using TimedCalls = std::function<double(int calls)>;

/// Warms up, and then repeats for about `seconds`. The times are of one call.
Timing measure(const TimedCalls& work, double seconds = 0.4);

/// Times a few single calls, each after `evict`.
Timing measure_cold(const TimedCalls& work, const std::function<void()>& evict);

}  // namespace roikit::perf
