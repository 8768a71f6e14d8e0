#include "perf/measure.hpp"

#include <algorithm>
#include <vector>

namespace roikit::perf {
namespace {

// The milliseconds of one call, in each of `runs` runs of `calls` calls.
std::vector<double> repeat(const TimedCalls& work, int calls, int runs) {
  std::vector<double> milliseconds(runs);
  for (double& one : milliseconds) one = 1e3 * work(calls) / calls;
  return milliseconds;
}

// Enough that winning all but one by luck has a chance of 2%.
constexpr int usual_rounds = 9;
// A call this long outlasts most spells, and does not notice what the caches held before it.
constexpr double long_call_seconds = 0.25;
constexpr int rounds_of_long_calls = 3;

// One contestant's turn. `once` is the seconds that a call takes.
std::vector<double> take_turn(const Contestant& one, double once, int rounds) {
  if (one.evict) {
    const auto after_evicting = [&](int calls) {
      one.evict();
      return one.work(calls);
    };
    return repeat(after_evicting, 1, 1);
  }
  if (once < long_call_seconds) one.work(1);  // the others have had the caches since its last turn
  // A run must dwarf the clock's step and, on a GPU, the latency of its first launch.
  constexpr double shortest_run = 500e-6;
  const int calls = static_cast<int>(std::clamp(shortest_run / once, 1.0, 10000.0));
  const int runs = static_cast<int>(std::clamp(one.seconds / rounds / (once * calls), 1.0, 200.0));
  return repeat(one.work, calls, runs);
}

}  // namespace

Timing timing_of(std::vector<double> milliseconds) {
  std::sort(milliseconds.begin(), milliseconds.end());
  const auto quarter = [&](std::size_t k) { return milliseconds.at(k * milliseconds.size() / 4); };
  return {quarter(0), quarter(2), (quarter(3) - quarter(1)) / std::max(quarter(2), 1e-9)};
}

std::vector<Timing> measure(std::span<const Contestant> all,
                            const std::function<void(double)>& progress) {
  std::vector<double> once;
  int rounds = usual_rounds;
  for (const Contestant& one : all) {
    one.work(1);  // pays for page faults and scratch
    once.push_back(std::max(one.work(1), 1e-8));
    if (once.back() >= long_call_seconds) rounds = rounds_of_long_calls;
  }
  std::vector<std::vector<double>> runs(all.size()), bests(all.size());
  for (int round = 0; round < rounds; ++round) {
    progress(static_cast<double>(round) / rounds);
    for (std::size_t turn = 0; turn < all.size(); ++turn) {
      // Every other round goes backwards, so that none always follows the same one.
      const std::size_t i = round % 2 == 0 ? turn : all.size() - 1 - turn;
      const std::vector<double> times = take_turn(all[i], once[i], rounds);
      runs[i].insert(runs[i].end(), times.begin(), times.end());
      bests[i].push_back(std::ranges::min(times));
    }
  }
  std::vector<Timing> timings(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    timings[i] = timing_of(runs[i]);
    timings[i].rounds_ms = bests[i];
  }
  return timings;
}

}  // namespace roikit::perf
