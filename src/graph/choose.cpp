// Dynamic programming over the stages. All that later stages need know of earlier choices is the
// formats in which the tensors that are still to be read exist, and what has been promised. So only
// the cheapest way to each such state is kept. agenda.hpp says which reads are paid for when.
#include "src/graph/choose.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/types.hpp"
#include "src/graph/agenda.hpp"
#include "src/graph/moves.hpp"

namespace roikit::graph {
namespace {

// The search is exact while no stage has more states. Past this it keeps the cheapest.
constexpr std::size_t most_states = 1 << 13;

// A value that is still to be read.
struct Live {
  // Only reals are converted, so a value of any other type shares the first place.
  static constexpr std::array types{DataType::f32, DataType::bf16, DataType::f16, DataType::f64};
  static constexpr int layouts = 5;  // with three devices, that makes 60 formats

  PortDesc origin;
  std::uint64_t present = 0;  // a bit for each format

  static int index_of(const PortDesc& format) {
    const auto type = (std::ranges::find(types, format.type) - types.begin()) % std::ssize(types);
    return static_cast<int>((static_cast<int>(format.device) * std::ssize(types) + type) * layouts +
                            static_cast<int>(format.layout));
  }
  static std::uint64_t bit(const PortDesc& format) { return std::uint64_t{1} << index_of(format); }

  PortDesc format_at(int index) const {
    return {is_real(origin.type) ? types.at(index / layouts % types.size()) : origin.type,
            static_cast<Layout>(index % layouts),
            static_cast<Device>(index / layouts / types.size())};
  }
};

struct Step {
  int before, choice;
};

struct State {
  std::vector<Live> live;     // in the order of the live values
  std::vector<int> promises;  // in the order of the stages that have made one
  double cost = 0;
  Step step{};
};

int place_of(const std::vector<int>& all, int one) {
  return static_cast<int>(std::ranges::find(all, one) - all.begin());
}

class Search {
 public:
  Search(const std::vector<Stage>& stages, int values, const MoveCost& move_cost)
      : stages_(stages), agenda_(stages, values), move_cost_(move_cost) {}

  std::vector<int> run() {
    std::vector<std::vector<Step>> history;
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      make_each_choice(stage);
      for (const int value : stages_[stage].writes) pay_for_early_reads(value);
      forget_values_up_to(stage);
      keep_the_useful();
      std::vector<Step>& steps = history.emplace_back();
      for (const State& state : states_) steps.push_back(state.step);
    }
    std::vector<int> choices(history.size());
    int state = 0;
    for (std::size_t stage = history.size(); stage-- > 0; state = history[stage][state].before)
      choices[stage] = history[stage][state].choice;
    return choices;
  }

 private:
  void make_each_choice(int index) {
    const Stage& stage = stages_[index];
    const std::vector<int>&ports = agenda_.late_ports[index], &promises = agenda_.promises[index];
    std::vector<int> places(ports.size());
    std::ranges::transform(ports, places.begin(),
                           [&](int port) { return place_of(live_, stage.reads[port]); });
    const int promise = place_of(promisers_, index);
    std::vector<State> next;
    for (int from = 0; from < std::ssize(states_); ++from) {
      for (int c = 0; c < std::ssize(stage.choices); ++c) {
        if (!promises.empty() && promises[c] != states_[from].promises[promise]) continue;
        const Stage::Choice& choice = stage.choices[c];
        State& state = next.emplace_back(states_[from]);
        state.step = {from, c};
        state.cost += choice.cost;
        for (std::size_t i = 0; i < ports.size(); ++i)
          provide(state, places[i], choice.reads[ports[i]]);
        for (const PortDesc& format : choice.writes)
          state.live.push_back({format, Live::bit(format)});
        if (!promises.empty()) state.promises.erase(state.promises.begin() + promise);
      }
    }
    states_ = std::move(next);
    live_.insert(live_.end(), stage.writes.begin(), stage.writes.end());
    std::erase(promisers_, index);
  }

  void pay_for_early_reads(int value) {
    const int place = place_of(live_, value);
    for (const Agenda::EarlyRead& read : agenda_.early_reads[value]) {
      const int promise = read.is_promised ? place_of(promisers_, read.stage) : -1;
      if (promise == std::ssize(promisers_)) make_each_promise(read.stage);
      for (State& state : states_) {
        const int choice = read.is_promised ? state.promises[promise] : 0;
        provide(state, place, stages_[read.stage].choices[choice].reads[read.port]);
      }
    }
  }

  void make_each_promise(int stage) {
    const std::vector<int>& promises = agenda_.promises[stage];
    drop_the_dearest();
    std::vector<State> next;
    for (const State& state : states_) {
      for (int choice = 0; choice < std::ssize(promises); ++choice) {
        if (promises[choice] == choice) next.emplace_back(state).promises.push_back(choice);
      }
    }
    states_ = std::move(next);
    promisers_.push_back(stage);
  }

  void provide(State& state, int place, PortDesc format) const {
    Live& live = state.live[place];
    while ((live.present & Live::bit(format)) == 0) {
      live.present |= Live::bit(format);
      const PortDesc from = made_from(format, live.origin);
      state.cost += move_cost_(live_[place], from, format);
      format = from;
    }
  }

  void forget_values_up_to(int stage) {
    const auto is_dead = [&](int value) { return agenda_.last_late_read[value] <= stage; };
    for (State& state : states_) {
      std::size_t kept = 0;
      for (std::size_t i = 0; i < live_.size(); ++i) {
        if (!is_dead(live_[i])) state.live[kept++] = state.live[i];
      }
      state.live.resize(kept);
    }
    std::erase_if(live_, is_dead);
  }

  void drop_the_dearest() {
    std::ranges::stable_sort(states_, {}, &State::cost);
    states_.resize(std::min(states_.size(), most_states));
  }

  // States are *kin* if they differ only in the formats that have been made. One is of no use if a
  // cheaper one of its kin could make the formats that it lacks, and still cost no more.
  void keep_the_useful() {
    std::ranges::stable_sort(states_, {}, &State::cost);
    std::vector<State> useful;
    std::map<std::vector<int>, std::vector<std::size_t>> kin_by_key;
    std::vector<int> key;
    for (State& state : states_) {
      key = state.promises;
      for (const Live& live : state.live) key.push_back(Live::index_of(live.origin));
      std::vector<std::size_t>& kin = kin_by_key[key];
      const auto is_as_good = [&](std::size_t other) {
        return cost_of_catching_up(useful[other], state) <= state.cost;
      };
      if (std::ranges::any_of(kin, is_as_good)) continue;
      kin.push_back(useful.size());
      useful.push_back(std::move(state));
      if (useful.size() == most_states) break;
    }
    states_ = std::move(useful);
  }

  // What `cheaper` would cost with all the formats that `other` has.
  double cost_of_catching_up(const State& cheaper, const State& other) const {
    double cost = cheaper.cost;
    for (std::size_t i = 0; i < live_.size(); ++i) {
      const Live& live = other.live[i];
      for (std::uint64_t left = live.present & ~cheaper.live[i].present; left != 0;
           left &= left - 1) {
        const PortDesc format = live.format_at(std::countr_zero(left));
        cost += move_cost_(live_[i], made_from(format, live.origin), format);
      }
    }
    return cost;
  }

  const std::vector<Stage>& stages_;
  const Agenda agenda_;
  const MoveCost& move_cost_;
  std::vector<int> live_;       // values
  std::vector<int> promisers_;  // stages
  std::vector<State> states_{State{}};
};

}  // namespace

std::vector<int> choose(const std::vector<Stage>& stages, int values, const MoveCost& move_cost) {
  return Search(stages, values, move_cost).run();
}

}  // namespace roikit::graph
