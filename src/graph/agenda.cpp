#include "src/graph/agenda.hpp"

#include <algorithm>

namespace roikit::graph {
namespace {

// Three undecided inputs make a few dozen states, which is less than a promise may.
constexpr std::size_t fewest_promised_reads = 4;
// A value that many stages read stays undecided, or all of them would have to promise at once.
constexpr int most_readers_of_a_promised_value = 3;

std::vector<int> promises_of(const Stage& stage, const std::vector<int>& ports) {
  std::vector<int> promises;
  for (const Stage::Choice& choice : stage.choices) {
    const auto first = std::ranges::find_if(stage.choices, [&](const Stage::Choice& other) {
      return std::ranges::all_of(ports,
                                 [&](int port) { return other.reads[port] == choice.reads[port]; });
    });
    promises.push_back(static_cast<int>(first - stage.choices.begin()));
  }
  return promises;
}

}  // namespace

Agenda::Agenda(const std::vector<Stage>& stages, int values)
    : early_reads(values),
      last_late_read(values, -1),
      late_ports(stages.size()),
      promises(stages.size()) {
  std::vector<int> readers(values);
  std::vector<bool> is_written(values);
  for (const Stage& stage : stages) {
    for (const int value : stage.reads) ++readers[value];
    for (const int value : stage.writes) is_written[value] = true;
  }
  for (int index = 0; index < std::ssize(stages); ++index) {
    const Stage& stage = stages[index];
    std::vector<int>& late = late_ports[index];
    std::vector<int> promised;
    for (int port = 0; port < std::ssize(stage.reads); ++port) {
      const int value = stage.reads[port];
      if (!is_written[value]) continue;
      const bool is_fixed = std::ranges::all_of(stage.choices, [&](const Stage::Choice& choice) {
        return choice.reads[port] == stage.choices.front().reads[port];
      });
      if (is_fixed) {
        early_reads[value].push_back({index, port, false});
      } else {
        (readers[value] <= most_readers_of_a_promised_value ? promised : late).push_back(port);
      }
    }
    if (promised.size() < fewest_promised_reads) {
      late.insert(late.end(), promised.begin(), promised.end());
    } else {
      promises[index] = promises_of(stage, promised);
      for (const int port : promised) early_reads[stage.reads[port]].push_back({index, port, true});
    }
    for (const int port : late) last_late_read[stage.reads[port]] = index;
  }
}

}  // namespace roikit::graph
