// Times a piece of work through Google Benchmark.
#pragma once

#include <functional>

namespace roikit::perf {

struct Timing {
  double best_ms = 0, median_ms = 0;
};

/// Makes some calls, and returns the seconds that they took by whichever clock suits their device.
using TimedCalls = std::function<double(int calls)>;

/// Warms up, and then repeats for about `seconds`. The times are of one call.
Timing measure(const TimedCalls& work, double seconds = 0.4);

}  // namespace roikit::perf
