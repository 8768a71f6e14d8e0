// Runs a selection on the CPU: lists in parallel, and then the merges.
#pragma once

#include <functional>
#include <numeric>

#include "nodes/common/selection/kept_boxes.hpp"
#include "nodes/common/selection/ranking.hpp"

namespace roikit {

template <class Task>
class CpuSelection {
 public:
  /// Lays its memory out with `carver`, which need have none if it is not to run.
  CpuSelection(Isa isa, const Task& task, Carver& carver, int threads)
      : isa_(isa),
        task_(task),
        plan_(task.plan),
        workers_(static_cast<int>(std::clamp<int64_t>(plan_.lists, 1, threads))),
        kept_{carver.take<Key>(plan_.lists * plan_.kept), carver.take<int>(plan_.lists)},
        found_(carver.take<Key>(plan_.lists_a_unit > 1 ? plan_.lists * plan_.candidates : 0)),
        floors_(carver.take<Key>(plan_.lists_a_unit > 1 ? plan_.lists : 0)),
        merged_(
            carver.take<Key>(plan_.ranks_across_lists() ? plan_.lists_a_merge * plan_.kept : 0)),
        found_counts_(carver.take<int>(plan_.lists_a_unit > 1 ? plan_.lists : 0)) {
    Carver one;
    [[maybe_unused]] const Worker measured(one, plan_);
    worker_bytes_ = one.used();
    worker_memory_ = carver.take<std::byte>(workers_ * worker_bytes_);
  }

  static void find_ends(Context& /*context*/, const Task& task, int* live) {
    for (int64_t list = 0; list < task.lists_with_ends(); ++list) {
      for (live[list] = 0; live[list] < task.plan.candidates && !task.ends_list(list, live[list]);)
        ++live[list];
    }
  }

  Kept select(Context& context) {
    const int workers = useful_threads(
        workers_, static_cast<double>(plan_.lists) * (static_cast<double>(plan_.candidates) + 200));
    const auto for_lists = [&](auto body) {
      parallel_tasks(context, workers, plan_.lists, [&](int64_t list, int index) {
        Carver carver(worker_memory_ + index * worker_bytes_);
        Worker worker(carver, plan_);
        body(list, worker);
      });
    };
    if (plan_.lists_a_unit == 1) {
      for_lists([&](int64_t list, Worker& worker) {
        int found = 0;
        gather(list, worker.found, &found);
        kept_.counts[list] = suppress(list, {worker.found, worker.found + found}, worker);
      });
      return kept_;
    }

    // A unit's best candidates go first by themselves, since they mostly fill its cut.
    const int64_t units = plan_.lists / plan_.lists_a_unit;
    parallel_tasks(context, workers, units, [&](int64_t unit, int /*worker*/) {
      const int64_t first = unit * plan_.lists_a_unit;
      gather(unit, found_ + first * plan_.candidates, found_counts_ + first);
      floors_[unit] = first_floor(first);
    });
    for (bool again = true; again;) {
      for_lists([&](int64_t list, Worker& worker) {
        const Key floor = floors_[list / plan_.lists_a_unit];
        if (floor == done) return;
        const std::span<Key> all = found_of(list);
        kept_.counts[list] = suppress(
            list,
            {all.begin(),
             std::partition(all.begin(), all.end(), [=](Key key) { return key >= floor; })},
            worker);
      });
      again = false;
      for (int64_t unit = 0; unit < units; ++unit) {
        const int* counts = kept_.counts + unit * plan_.lists_a_unit;
        const bool falls_short =
            floors_[unit] != 0 &&
            std::accumulate(counts, counts + plan_.lists_a_unit, int64_t{0}) < plan_.cut &&
            floors_[unit] != done;
        floors_[unit] = falls_short ? 0 : done;
        again = again || falls_short;
      }
    }
    return kept_;
  }

  void write() const {
    int64_t row = 0, total = 0;
    for (int64_t merge = 0; merge < plan_.merges(); ++merge) {
      const int64_t count = write_merge(merge, row);
      task_.finish(merge, count, total += count);
      row += count;
      if (!plan_.packed) fill(row, (merge + 1) * (plan_.rows / plan_.merges()));
    }
    fill(row, plan_.rows);
  }

 private:
  struct Worker {
    Worker(Carver& carver, const Selection& plan)
        : found(carver.take<Key>(plan.lists_a_unit > 1 ? 0 : plan.candidates)),
          spare(carver.take<Key>(plan.candidates)),
          boxes(carver, plan.kept) {}
    Key *found, *spare;
    KeptBoxes<typename Task::Box> boxes;
  };

  static constexpr Key done = UINT64_MAX;

  std::span<Key> found_of(int64_t list) const {
    return {found_ + list * plan_.candidates, static_cast<std::size_t>(found_counts_[list])};
  }

  // A key that about three times the cut of a unit's candidates reach, or 0. It splits no tie.
  Key first_floor(int64_t first_list) const {
    constexpr int bits = 12;
    if (isa_ == Isa::ref || plan_.lists_a_unit != plan_.lists_a_merge || plan_.cut > INT32_MAX)
      return 0;
    std::array<int, 1 << bits> tally{};
    for (int64_t list = first_list; list < first_list + plan_.lists_a_unit; ++list) {
      for (const Key key : found_of(list)) ++tally[key >> (64 - bits)];
    }
    Key bucket = tally.size() - 1;
    for (int64_t above = tally[bucket]; bucket > 0 && above < 3 * plan_.cut;)
      above += tally[--bucket];
    return bucket << (64 - bits);
  }

  void gather(int64_t unit, Key* keys, int* counts) const {
    std::fill_n(counts, plan_.lists_a_unit, 0);
    if (plan_.kept == 0) return;
    const Task task = task_;  // a copy, which the stores cannot change
    const Scan scan = task.scan(unit);
    std::array<uint16_t, scan_piece + 16> places;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int64_t first = 0; first < task.plan.scanned; first += scan_piece) {
      const int passing = find_passing(
          isa_, scan, first,
          static_cast<int>(std::min<int64_t>(scan_piece, task.plan.scanned - first)), places);
      for (int i = 0; i < passing; ++i) {
        const auto element = static_cast<uint32_t>(first + places[i]);
        task.offer(unit, element, scan[element], [&](int64_t list, uint32_t index, float score) {
          keys[list * task.plan.candidates + counts[list]++] = key_of(score, index);
        });
      }
    }
  }

  int suppress(int64_t list, std::span<Key> keys, Worker& worker) const {
    const int64_t walked = std::min<int64_t>(std::ssize(keys), plan_.walked),
                  most = std::min(walked, plan_.kept);
    if (most == 0) return 0;
    Ranking ranking(keys.data(), worker.spare, std::ssize(keys), isa_ == Isa::ref);
    worker.boxes.start(plan_.rule, most);
    int count = 0;
    const auto walk = [&](auto admit) {
      for (int64_t i = 0; i < walked && count < most; ++i) {
        const Key key = ranking.next();
        typename Task::Box box;
        if (!plan_.suppresses || (task_.decode(list, index_of(key), box) && admit(box)))
          kept_.keys[list * plan_.kept + count++] = key;
      }
    };
    if (isa_ == Isa::ref) {
      walk([&](const auto& box) { return worker.boxes.admit_plainly(box); });
    } else {
      run_as(isa_, [&](auto width) {
        walk([&](const auto& box) { return worker.boxes.admit(box, width); });
      });
    }
    return count;
  }

  int64_t write_merge(int64_t merge, int64_t row) const {
    const int64_t first = merge * plan_.lists_a_merge, start = row;
    const auto for_kept = [&](auto body) {
      for (int64_t list = first; list < first + plan_.lists_a_merge; ++list) {
        for (const Key key : std::span(kept_.keys + list * plan_.kept, kept_.counts[list]))
          body(list, key);
      }
    };
    Key lowest = 0;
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

  void fill(int64_t& row, int64_t end) const {
    for (const int64_t first = row; row < end; ++row) task_.fill(row, row == first);
  }

  Isa isa_;
  const Task& task_;
  const Selection& plan_;
  int workers_;
  Kept kept_;
  Key *found_, *floors_, *merged_;
  int* found_counts_;
  std::byte* worker_memory_;
  int64_t worker_bytes_;
};

}  // namespace roikit
