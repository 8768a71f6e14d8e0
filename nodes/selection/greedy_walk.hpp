// Greedy suppression of one list on the CPU.
#pragma once

#include "nodes/selection/kept_boxes.hpp"
#include "nodes/selection/ranking.hpp"

namespace roikit {

/// Ranks the candidates, and keeps each that `admit(its index, the vectors' width)` accepts.
/// Returns the number kept.
template <class Admit>
int keep_in_order(Isa isa, const Selection& plan, std::span<Key> keys, Key* spare, Key* kept,
                  const Admit& admit) {
  const int64_t walked = std::min<int64_t>(std::ssize(keys), plan.walked);
  Ranking ranking(keys.data(), spare, std::ssize(keys));
  int count = 0;
  run_as(isa, [&](auto width) {
    for (int64_t i = 0; i < walked && count < plan.kept; ++i) {
      const Key key = ranking.next();
      if (admit(index_of(key), width)) kept[count++] = key;
    }
  });
  return count;
}

template <class Box>
class GreedyWalk {
 public:
  GreedyWalk(Carver& carver, const Selection& plan)
      : spare_(carver.take<Key>(plan.candidates)), boxes_(carver, plan.kept) {}

  /// `keys` are at least one, in any order. Returns the number kept.
  template <class Task>
  int run(Isa isa, const Task& task, int64_t list, std::span<Key> keys, Key* kept) {
    const Selection& plan = task.plan;
    boxes_.start(plan.rule, std::min({std::ssize(keys), plan.walked, plan.kept}));
    return keep_in_order(isa, plan, keys, spare_, kept, [&](uint32_t index, auto width) {
      if (!plan.suppresses) return true;
      Box box;
      return task.decode(list, index, box) && boxes_.admit(box, width);
    });
  }

 private:
  Key* spare_;
  KeptBoxes<Box> boxes_;
};

}  // namespace roikit
