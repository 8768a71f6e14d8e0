// Runs a selection on the CPU: lists in parallel, and then the merges. plan.hpp has the terms.
#pragma once

#include <functional>
#include <numeric>

#include "nodes/selection/greedy_walk.hpp"
#include "runtime/parallel.hpp"

namespace roikit {

template <class Task>
class CpuSelection {
 public:
  using FirstStep = typename Task::FirstStepOnCpu;

  /// Lays its memory out with `carver`, which need have none if it is not to run.
  CpuSelection(Isa isa, const Task& task, Carver& carver, int threads)
      : isa_(isa),
        task_(task),
        plan_(task.plan),
        workers_(static_cast<int>(std::clamp<int64_t>(plan_.lists, 1, threads))) {
    const int64_t lists = plan_.lists;
    kept_.keys = carver.take<Key>(lists * plan_.kept);
    kept_.counts = carver.take<int>(lists);
    kept_.starts = carver.take<int64_t>(lists);
    if (shares_scans()) {
      found_ = carver.take<Key>(lists * plan_.candidates);
      found_counts_ = carver.take<int>(lists);
      units_ = carver.take<Unit>(lists / plan_.lists_a_unit);
    }
    if (plan_.ranks_across_lists()) merged_ = carver.take<Key>(plan_.lists_a_merge * plan_.kept);
    Carver one;
    [[maybe_unused]] const Worker measured(one, plan_);
    worker_bytes_ = one.used();
    worker_memory_ = carver.take<std::byte>(workers_ * worker_bytes_);
  }

  static void refuse_bad_values(Context& /*context*/, const Task& task) {
    for (int64_t check = 0; check < task.checks(); ++check) {
      if (const Fault fault = task.fault_of(check); fault.kind != Fault::none) refuse(fault);
    }
  }

  static void find_ends(Context& /*context*/, const Task& task, int* live) {
    for (int64_t list = 0; list < task.lists_with_ends(); ++list) {
      int end = 0;
      while (end < task.plan.candidates && !task.ends_list(list, end)) ++end;
      live[list] = end;
    }
  }

  Kept select(Context& context) {
    if (shares_scans()) {
      select_by_unit(context);
    } else {
      select_by_list(context);
    }
    return kept_;
  }

  void write() const {
    int64_t row = 0, total = 0;
    for (int64_t merge = 0; merge < plan_.merges(); ++merge) {
      const int64_t count = write_merge(merge, row);
      total += count;
      task_.finish(merge, count, total);
      row += count;
      if (!plan_.packed) row = fill(row, (merge + 1) * (plan_.rows / plan_.merges()));
    }
    fill(row, plan_.rows);
  }

 private:
  using Walk = std::conditional_t<std::is_same_v<typename Task::WalkOnCpu, Greedy>,
                                  GreedyWalk<typename Task::Box>, typename Task::WalkOnCpu>;

  static constexpr bool offers_best_of = requires { Task::offers_best_of; };

  struct Worker {
    Worker(Carver& carver, const Selection& plan)
        : found(carver.take<Key>(plan.lists_a_unit > 1 ? 0 : plan.candidates)),
          places(carver.take<int>(offers_best_of && plan.lists_a_unit == 1 ? plan.candidates : 0)),
          walk(carver, plan) {}
    Key* found;
    int* places;
    Walk walk;
  };

  struct Unit {
    Key least;     // of the candidates that the next round takes
    bool settled;  // its lists hold all that its cut can use
  };

  // What a task offers candidates to.
  struct Collector {
    Key* keys;
    int* counts;
    int64_t capacity;
    int* places;  // of each box's key. They start as junk, which no key of that box bears out

    // For a unit of one list, whose index is `box * classes + class`: a box keeps its best alone.
    void best_of(uint32_t box, uint32_t classes, uint32_t index, float score) const {
      const int place = places[box];
      if (place >= 0 && place < *counts && index_of(keys[place]) - box * classes < classes) {
        keys[place] = std::max(keys[place], key_of(score, index));
      } else {
        places[box] = *counts;
        (*this)(0, index, score);
      }
    }
    void operator()(int64_t list, uint32_t index, float score) const {
      keys[list * capacity + counts[list]++] = key_of(score, index);
    }
    [[noreturn]] static void refuse(const Fault& fault) { roikit::refuse(fault); }
  };

  bool shares_scans() const { return plan_.lists_a_unit > 1; }

  int useful_workers() const {
    // A score takes a cycle to pass over, and about a hundred if it is a candidate, as some are.
    constexpr double cycles_a_list = 200, cycles_a_score = 8;
    const double cycles = cycles_a_list + cycles_a_score * static_cast<double>(plan_.candidates);
    return useful_threads(workers_, static_cast<double>(plan_.lists) * cycles);
  }

  template <class Body>
  void for_lists(Context& context, const Body& body) {
    parallel_tasks(context, useful_workers(), plan_.lists, [&](int64_t list, int index) {
      Carver carver(worker_memory_ + index * worker_bytes_);
      Worker worker(carver, plan_);
      body(list, worker);
    });
  }

  // Each list takes just the places that its candidates could fill, so that a huge capacity of
  // which little is used touches little memory.
  void select_by_list(Context& context) {
    std::atomic<int64_t> taken{0};
    for_lists(context, [&](int64_t list, Worker& worker) {
      int found = 0;
      gather(list, worker.found, &found, worker.places);
      kept_.starts[list] = taken.fetch_add(std::min<int64_t>(found, plan_.kept));
      kept_.counts[list] = suppress(list, {worker.found, worker.found + found}, worker);
    });
  }

  // A box is suppressed only by better ones, so the best candidates can be settled by themselves.
  // They mostly fill the unit's cut. Only where they do not, a second round takes all.
  void select_by_unit(Context& context) {
    const int64_t units = plan_.lists / plan_.lists_a_unit;
    parallel_tasks(context, useful_workers(), units, [&](int64_t unit, int /*worker*/) {
      const int64_t first = unit * plan_.lists_a_unit;
      gather(unit, found_ + first * plan_.candidates, found_counts_ + first);
      units_[unit] = {.least = least_of_the_best(first), .settled = false};
    });
    suppress_unsettled(context);
    bool all_settled = true;
    for (int64_t unit = 0; unit < units; ++unit) {
      const int* counts = kept_.counts + unit * plan_.lists_a_unit;
      const bool took_all = units_[unit].least == 0;
      const bool full = std::reduce(counts, counts + plan_.lists_a_unit, int64_t{0}) >= plan_.cut;
      units_[unit] = {.least = 0, .settled = took_all || full};
      all_settled = all_settled && units_[unit].settled;
    }
    if (!all_settled) suppress_unsettled(context);
  }

  void suppress_unsettled(Context& context) {
    for_lists(context, [&](int64_t list, Worker& worker) {
      const Unit unit = units_[list / plan_.lists_a_unit];
      if (unit.settled) return;
      const std::span<Key> all = found_of(list);
      const auto end =
          std::partition(all.begin(), all.end(), [&](Key key) { return key >= unit.least; });
      kept_.starts[list] = list * plan_.kept;
      kept_.counts[list] = suppress(list, {all.begin(), end}, worker);
    });
  }

  std::span<Key> found_of(int64_t list) const {
    return {found_ + list * plan_.candidates, static_cast<std::size_t>(found_counts_[list])};
  }

  // A key that somewhat more of a unit's candidates reach than its cut, or 0. It splits no tie.
  Key least_of_the_best(int64_t first_list) const {
    constexpr int bits = 12;      // a score's sign, its exponent, and eighths of an octave
    constexpr int64_t spare = 3;  // a detector's suppression leaves over a third of the best
    if (plan_.lists_a_unit != plan_.lists_a_merge || plan_.cut > INT32_MAX) return 0;
    std::array<int, 1 << bits> tally{};
    for (int64_t list = first_list; list < first_list + plan_.lists_a_unit; ++list) {
      for (const Key key : found_of(list)) ++tally[key >> (64 - bits)];
    }
    int64_t above = 0;
    for (Key bucket = tally.size() - 1; bucket > 0; --bucket) {
      above += tally[bucket];
      if (above >= spare * plan_.cut) return bucket << (64 - bits);
    }
    return 0;
  }

  void gather(int64_t unit, Key* keys, int* counts, int* places_of_boxes = nullptr) const {
    std::fill_n(counts, plan_.lists_a_unit, 0);
    if (plan_.kept == 0) return;
    const Task task = task_;  // a copy, which the stores cannot change
    const Scan scan = task.scan(unit);
    const Collector collector{keys, counts, task.plan.candidates, places_of_boxes};
    std::array<uint16_t, scan_piece + 16> places;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ScanRange range = task.useful_range(unit);
    const int64_t end = std::min(range.end, task.plan.scanned);
    for (int64_t first = range.first; first < end; first += scan_piece) {
      const auto count = static_cast<int>(std::min<int64_t>(scan_piece, end - first));
      const int passing = find_passing(isa_, scan, first, count, places);
      for (int i = 0; i < passing; ++i) {
        const auto element = static_cast<uint32_t>(first + places[i]);
        task.offer(unit, element, scan[element], collector);
      }
    }
  }

  // Returns the number kept.
  int suppress(int64_t list, std::span<Key> keys, Worker& worker) const {
    if (keys.empty() || plan_.kept == 0) return 0;
    return worker.walk.run(isa_, task_, list, keys, kept_.of(plan_, list));
  }

  // Returns the number of rows written.
  int64_t write_merge(int64_t merge, int64_t row) const {
    const int64_t first = merge * plan_.lists_a_merge, start = row;
    const auto for_kept = [&](auto body) {
      for (int64_t list = first; list < first + plan_.lists_a_merge; ++list) {
        if (kept_.counts[list] == 0) continue;
        for (const Key key : std::span(kept_.of(plan_, list), kept_.counts[list])) body(list, key);
      }
    };
    Key lowest = 0;  // of the merge keys that make the cut
    if (plan_.ranks_across_lists()) {
      Key* end = merged_;
      for_kept([&](int64_t list, Key key) { *end++ = plan_.merge_key(key, list); });
      if (end - merged_ > plan_.cut) {
        std::nth_element(merged_, merged_ + plan_.cut, end, std::greater());
        end = merged_ + plan_.cut;
        lowest = *end + 1;
      }
      if (plan_.by_score) return write_by_score({merged_, end}, first, row);
    }
    for_kept([&](int64_t list, Key key) {
      if (lowest == 0 || plan_.merge_key(key, list) >= lowest)
        task_.write(row++, list, index_of(key), score_of(key));
    });
    return row - start;
  }

  int64_t write_by_score(std::span<Key> keys, int64_t first_list, int64_t row) const {
    std::sort(keys.begin(), keys.end(), std::greater());
    const int64_t minor = plan_.index_breaks_ties ? plan_.lists_a_merge : plan_.candidates;
    for (const Key key : keys) {
      int64_t list = index_of(key) / minor, index = index_of(key) % minor;
      if (plan_.index_breaks_ties) std::swap(list, index);
      task_.write(row++, first_list + list, static_cast<uint32_t>(index), score_of(key));
    }
    return std::ssize(keys);
  }

  // Returns `end`.
  int64_t fill(int64_t first, int64_t end) const {
    if (!plan_.fills) return end;
    for (int64_t row = first; row < end; ++row) task_.fill(row, row == first);
    return end;
  }

  Isa isa_;
  const Task& task_;
  const Selection& plan_;
  int workers_;
  Kept kept_{};
  Key *found_ = nullptr, *merged_ = nullptr;
  int* found_counts_ = nullptr;
  Unit* units_ = nullptr;
  std::byte* worker_memory_;
  int64_t worker_bytes_;
};

}  // namespace roikit
