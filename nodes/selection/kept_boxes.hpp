// The boxes that a list has kept, arranged so that a new one meets only those that could suppress
// it. They are indexed by area, which costs almost nothing. Once many are alike in that, a grid
// takes over.
#pragma once

#include "nodes/selection/grid_index.hpp"

namespace roikit {

template <class Box>
class KeptBoxes {
 public:
  KeptBoxes(Carver& carver, int64_t capacity)
      : pages_(carver, capacity, most_chains(capacity)),
        table_(carver, most_chains(capacity)),
        by_place_(carver, capacity > longest_chain ? capacity : 0) {}

  /// Empties it, for a list that keeps at most `most`.
  void start(const OverlapRule& rule, int64_t most) {
    rule_ = rule;
    most_ = most;
    has_grid_ = false;
    pages_.start(rule);
    by_area_.start(table_, rule, most);
  }

  /// Whether no kept box suppresses it. It is then kept too, unless it can overlap nothing.
  template <int bytes>
  bool admit(const Box& box, VectorBytes<bytes> width) {
    if (!can_overlap(box)) return true;
    if (has_grid_) return admit_by_place(box, width);
    const auto suppresses_it = [&](Chain chain) {
      return pages_.any_suppresses(chain, box, width);
    };
    if (by_area_.any_chain(table_, box, suppresses_it)) return false;
    const int pages = pages_.link(pages_.keep(box), by_area_.chain_of(table_, box));
    if (pages * BoxPages<Box>::page_size > longest_chain) change_to_grid();
    return true;
  }

 private:
  // In boxes. Reading more takes longer than finding a box's cells.
  static constexpr int longest_chain = 512;

  static int64_t most_chains(int64_t boxes) {
    return std::max(AreaIndex<Box>::chains_for(boxes), GridIndex<Box>::chains_for(boxes));
  }

  template <int bytes>
  bool admit_by_place(Box box, VectorBytes<bytes> width) {
    bool is_kept = false;
    run_apart(width, [&](auto /*width*/) {
      is_kept = !by_place_.any_chain(
          table_, box, [&](Chain chain) { return pages_.any_suppresses(chain, box, width); });
      if (is_kept) pages_.link(pages_.keep(box), by_place_.chain_of(table_, box));
    });
    return is_kept;
  }

  [[gnu::noinline]] void change_to_grid() {
    has_grid_ = true;
    pages_.drop_chains();
    by_place_.start(table_, rule_, most_);
    for (int index = 0; index < pages_.count(); ++index)
      pages_.link(index, by_place_.chain_of(table_, pages_[index]));
  }

  BoxPages<Box> pages_;
  ChainTable table_;  // of whichever index is in use
  AreaIndex<Box> by_area_;
  GridIndex<Box> by_place_;
  OverlapRule rule_;
  int64_t most_ = 0;
  bool has_grid_ = false;
};

}  // namespace roikit
