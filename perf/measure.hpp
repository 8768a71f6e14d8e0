// Times pieces of work against one another, through Google Benchmark.
//
// A machine's speed drifts, so work that is timed a second later is not comparable. The pieces
// therefore take short turns, round after round, and a slow spell falls on all of them alike.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace roikit::perf {

struct Timing {
  double best_ms = 0, median_ms = 0;
  double spread = 0;  ///< The middle half of the runs lie within this share of the median.
  std::vector<double> rounds_ms{};  ///< The best time of each round.
};

Timing timing_of(std::vector<double> milliseconds);

/// Makes some calls, and returns the seconds that they took by whichever clock suits their device.
using TimedCalls = std::function<double(int calls)>;

struct Contestant {
  TimedCalls work;
  double seconds = 0.4;           ///< About how long it is timed for, over all rounds.
  std::function<void()> evict{};  ///< If it is set, each call is timed alone, after this.
};

/// The times of one call of each. `progress` is told the share that is done.
std::vector<Timing> measure(std::span<const Contestant> all,
                            const std::function<void(double)>& progress);

}  // namespace roikit::perf
