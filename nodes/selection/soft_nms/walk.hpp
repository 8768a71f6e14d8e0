// The CPU's walk of SoftNms. Candidates lie in the leaves of a balanced tree, split by place. A
// branch knows its bounds and its best key, so a kept box visits only the leaves that it touches.
#pragma once

#include <algorithm>
#include <bit>

#include "jit/x86/compiled.hpp"
#include "nodes/selection/soft_nms/task.hpp"

namespace roikit {

class SoftWalkOnCpu {
 public:
  SoftWalkOnCpu(Carver& carver, const Selection& plan)
      : entries_(carver.take<Entry>(plan.candidates)),
        leaves_(carver.take<Leaf>(leaves_for(plan.candidates))),
        branches_(carver.take<Branch>(2 * leaves_for(plan.candidates))) {}

  int run(Isa isa, const SoftNmsTask& task, int64_t list, std::span<Key> keys, Key* kept) {
    // The best box comes first whatever its score, as in mmcv. Elsewhere the scan has seen to that.
    const Key first = std::ranges::max(keys);
    Entry* end = entries_;
    for (const Key key : keys) {
      if (key == first || score_of(key) >= task.decay.least_score)
        *end++ = {task.corners(list, index_of(key)), key};
    }
    first_leaf_ = leaves_for(end - entries_);
    build(root, {entries_, end});
    int count = 0;
    run_as(isa, [&](auto /*width*/) {
      for (; count < task.plan.kept && branches_[root].best != no_key; ++count) {
        kept[count] = branches_[root].best;
        decay_around(task.decay, task.corners(list, index_of(kept[count])), kept[count]);
      }
    });
    return count;
  }

 private:
  static constexpr int leaf_size = 64;
  static constexpr int64_t root = 1;  // branches are numbered as in a binary heap
  static constexpr Key no_key = 0;

  struct Entry {
    Corners box;
    Key key;
  };
  struct alignas(cache_line) Leaf {
    std::array<float, leaf_size> x1, y1, x2, y2, scores;  // a score is NaN once it is not live
    std::array<uint32_t, leaf_size> indices;
  };
  struct Branch {
    Corners bounds;
    Key best;
  };

  static int64_t leaves_for(int64_t boxes) {
    return static_cast<int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(ceil_div(boxes, leaf_size))));
  }

  // A NaN never widens it.
  static void widen(Corners& bounds, const Corners& box) {
    bounds = {lesser(box.x1, bounds.x1), lesser(box.y1, bounds.y1), greater(box.x2, bounds.x2),
              greater(box.y2, bounds.y2)};
  }

  void build(int64_t index, std::span<Entry> entries) {
    Branch& branch = branches_[index];
    branch = {{INFINITY, INFINITY, -INFINITY, -INFINITY}, no_key};
    for (const Entry& one : entries) {
      widen(branch.bounds, one.box);
      branch.best = std::max(branch.best, one.key);
    }
    if (index >= first_leaf_) return fill(leaves_[index - first_leaf_], entries);
    const bool is_wide = branch.bounds.x2 - branch.bounds.x1 >= branch.bounds.y2 - branch.bounds.y1;
    const std::size_t half = entries.size() / 2;
    std::ranges::nth_element(
        entries, entries.begin() + static_cast<int64_t>(half), {}, [=](const Entry& one) {
          return key_of(is_wide ? one.box.x1 + one.box.x2 : one.box.y1 + one.box.y2,
                        0);  // which orders NaN too
        });
    build(2 * index, entries.first(half));
    build(2 * index + 1, entries.subspan(half));
  }

  static void fill(Leaf& leaf, std::span<const Entry> entries) {
    leaf = {};
    leaf.scores.fill(NAN);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const auto& [box, key] = entries[i];
      leaf.x1[i] = box.x1;
      leaf.y1[i] = box.y1;
      leaf.x2[i] = box.x2;
      leaf.y2[i] = box.y2;
      leaf.scores[i] = score_of(key);
      leaf.indices[i] = index_of(key);
    }
  }

  // It goes depth first with no recursion, which could not be compiled for the ISA.
  void decay_around(const Decay decay, const Corners kept, Key key) {
    const bool reaches_all = decay.reaches_all(kept);
    const auto matters = [&](const Branch& branch) {
      const Corners& b = branch.bounds;
      const bool touches = lesser(b.x2, kept.x2) - greater(b.x1, kept.x1) + decay.extra > 0 &&
                           lesser(b.y2, kept.y2) - greater(b.y1, kept.y1) + decay.extra > 0;
      return branch.best == key || (branch.best != no_key && (touches || reaches_all));
    };
    for (int64_t index = root;; ++index) {
      while (matters(branches_[index])) {
        if (index >= first_leaf_) {
          branches_[index].best =
              decay_leaf(decay, kept, index_of(key), leaves_[index - first_leaf_]);
          break;
        }
        index *= 2;
      }
      // A right child is the last of its parent's.
      for (; index % 2 == 1 && index != root; index /= 2)
        branches_[index / 2].best = std::max(branches_[index - 1].best, branches_[index].best);
      if (index == root) return;
    }
  }

  // Returns the leaf's best key.
  static Key decay_leaf(const Decay decay, const Corners kept, uint32_t kept_index, Leaf& leaf) {
    for (int i = 0; i < leaf_size; ++i) {
      const float score = decay.decayed(
          leaf.scores[i], decay.iou(kept, {leaf.x1[i], leaf.y1[i], leaf.x2[i], leaf.y2[i]}));
      leaf.scores[i] = leaf.indices[i] == kept_index ? NAN : score;
    }
    // A key's two halves are found in turn, since AVX2 has no maximum of 64 bits.
    const auto high_half = [&](int i) {
      return order_of(leaf.scores[i]) & (std::isnan(leaf.scores[i]) ? 0U : ~0U);
    };
    uint32_t high = 0, low = 0;
    for (int i = 0; i < leaf_size; ++i) high = std::max(high, high_half(i));
    for (int i = 0; i < leaf_size; ++i)
      low = std::max(low, ~leaf.indices[i] & (high_half(i) == high ? ~0U : 0U));
    return high == 0 ? no_key : Key{high} << 32 | low;
  }

  Entry* entries_;
  Leaf* leaves_;
  Branch* branches_;
  int64_t first_leaf_ = root;  // its branch, which is also the number of leaves
};

}  // namespace roikit
