// Dynamic programming over the stages. All that later stages need know of earlier choices is the
// formats in which the tensors that are still to be read exist, so only the cheapest way to each
// such state is kept.
#include "src/graph/choose.hpp"

#include <algorithm>
#include <map>

#include "src/graph/moves.hpp"

namespace roikit::graph {
namespace {

// The search is exact while no stage has more states. Past this it keeps the cheapest.
constexpr std::size_t most_states = 1 << 13;

struct Live {
  PortDesc origin;
  std::uint64_t present = 0;  // a bit for each format

  // Only reals are converted, so a value of any other type needs just one place.
  static int place_of(DataType type) {
    switch (type) {
      case DataType::bf16: return 1;
      case DataType::f16: return 2;
      case DataType::f64: return 3;
      case DataType::f32:
      case DataType::i32:
      case DataType::i64:
      case DataType::u8:
      case DataType::boolean: break;
    }
    return 0;
  }
  static int index_of(const PortDesc& format) {
    constexpr int types = 4, layouts = 5;  // with three devices, that is 60 bits
    return (static_cast<int>(format.device) * types + place_of(format.type)) * layouts +
           static_cast<int>(format.layout);
  }
  static std::uint64_t bit(const PortDesc& format) { return std::uint64_t{1} << index_of(format); }
};

struct Step {
  int before, choice;
};

struct State {
  std::vector<Live> live;  // in the order of the live values
  double cost = 0;
  Step step{};
};

class Search {
 public:
  Search(const std::vector<Stage>& stages, int values, const MoveCost& move_cost)
      : move_cost_(move_cost), last_read_(values, -1) {
    for (int i = 0; i < std::ssize(stages); ++i) {
      for (const int value : stages[i].reads) last_read_[value] = i;
    }
  }

  void advance(const Stage& stage) {
    std::vector<int> places;
    places.reserve(stage.reads.size());
    for (const int value : stage.reads)
      places.push_back(
          static_cast<int>(std::find(live_.begin(), live_.end(), value) - live_.begin()));
    const int before = static_cast<int>(live_.size()), now = static_cast<int>(history_.size());
    live_.insert(live_.end(), stage.writes.begin(), stage.writes.end());

    std::vector<State> next;
    std::map<std::vector<std::uint64_t>, std::size_t> seen;
    for (int from = 0; from < std::ssize(states_); ++from) {
      for (int c = 0; c < std::ssize(stage.choices); ++c) {
        const Stage::Choice& choice = stage.choices[c];
        State state{states_[from].live, states_[from].cost + choice.cost, {from, c}};
        for (std::size_t i = 0; i < places.size(); ++i) {
          if (places[i] < before)
            state.cost += provide(stage.reads[i], state.live[places[i]], choice.reads[i]);
        }
        for (const PortDesc& format : choice.writes)
          state.live.push_back({format, Live::bit(format)});
        const auto [entry, is_new] = seen.try_emplace(drop_dead(state.live, now), next.size());
        if (is_new) {
          next.push_back(std::move(state));
        } else if (state.cost < next[entry->second].cost) {
          next[entry->second] = std::move(state);
        }
      }
    }
    std::erase_if(live_, [&](int value) { return last_read_[value] <= now; });
    std::stable_sort(next.begin(), next.end(),
                     [](const State& a, const State& b) { return a.cost < b.cost; });
    next.resize(std::min(next.size(), most_states));
    states_ = std::move(next);
    std::vector<Step>& steps = history_.emplace_back();
    for (const State& state : states_) steps.push_back(state.step);
  }

  std::vector<int> best() const {
    std::vector<int> choices(history_.size());
    int state = 0;
    for (std::size_t stage = history_.size(); stage-- > 0; state = history_[stage][state].before) {
      choices[stage] = history_[stage][state].choice;
    }
    return choices;
  }

 private:
  double provide(int value, Live& live, PortDesc format) const {
    double cost = 0;
    while ((live.present & Live::bit(format)) == 0) {
      live.present |= Live::bit(format);
      const PortDesc from = made_from(format, live.origin);
      cost += move_cost_(value, from, format);
      format = from;
    }
    return cost;
  }

  // Returns the key of what is left.
  std::vector<std::uint64_t> drop_dead(std::vector<Live>& live, int now) const {
    std::vector<std::uint64_t> key;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < live_.size(); ++i) {
      if (last_read_[live_[i]] <= now) continue;
      live[kept++] = live[i];
      key.push_back(live[i].present);
      key.push_back(Live::index_of(live[i].origin));
    }
    live.resize(kept);
    return key;
  }

  const MoveCost& move_cost_;
  std::vector<int> last_read_, live_;
  std::vector<State> states_{State{}};
  std::vector<std::vector<Step>> history_;
};

}  // namespace

std::vector<int> choose(const std::vector<Stage>& stages, int values, const MoveCost& move_cost) {
  Search search(stages, values, move_cost);
  for (const Stage& stage : stages) search.advance(stage);
  return search.best();
}

}  // namespace roikit::graph
