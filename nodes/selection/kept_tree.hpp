// Finds the kept boxes near a box, so that the reference's suppression takes about n log n.
//
// All candidates are known at the start, so they are sorted once into a balanced binary tree: by
// group while a branch has several, and then by the axis along which their centres spread most.
// Each branch holds the bounds of just those of its boxes that have been kept. A box is tried
// against the kept ones in the leaves whose bounds it touches. One long box widens only its own
// branches.
#pragma once

#include <numeric>

#include "base/carver.hpp"
#include "nodes/selection/reference.hpp"

namespace roikit::reference {

template <class Real>
class KeptTree {
 public:
  KeptTree(Carver& carver, int64_t walked, int64_t /*kept*/)
      : leaves_(carver.take<Leaf>(walked)),
        leaf_of_(carver.take<int32_t>(walked)),
        // Halving stops at `leaf_size`, so the deepest level has under 2 * walked / leaf_size
        // branches.
        bounds_(carver.take<Bounds>(4 * walked / leaf_size + 2)) {}

  template <class Enter>
  void start(Candidates<Real> ranked, Enter enter) {
    size_ = std::ssize(ranked);
    for (int32_t place = 0; place < size_; ++place)
      leaves_[place] = {.entrant = enter(ranked[place]), .place = place};
    sort(root());
    for (int32_t leaf = 0; leaf < size_; ++leaf) leaf_of_[leaves_[leaf].place] = leaf;
  }

  /// Keeps the candidate of that rank, unless a kept one suppresses it.
  template <class Overlaps>
  bool admit(int64_t place, const Entrant<Real>& own, Overlaps overlaps) {
    const Bounds bounds = Bounds::of(own);
    if (is_beaten(root(), own, bounds, overlaps)) return false;
    const int64_t leaf = leaf_of_[place];
    leaves_[leaf].is_kept = true;
    Branch branch = root();
    bounds_[branch.index].add(bounds);
    while (branch.splits()) {
      branch = leaf < branch.middle() ? branch.left() : branch.right();
      bounds_[branch.index].add(bounds);
    }
    return true;
  }

 private:
  static constexpr int64_t leaf_size = 16;

  struct Leaf {
    Entrant<Real> entrant;
    int32_t place;  // in the ranking
    bool is_kept = false;
  };

  // It starts empty. A NaN never widens it, and touches nothing.
  struct Bounds {
    std::array<Real, 2> low{INFINITY, INFINITY}, high{-INFINITY, -INFINITY};
    int64_t first_group = INT64_MAX, last_group = INT64_MIN;

    static Bounds of(const Entrant<Real>& one) {
      const Box<Real> b = one.bounds();
      return {{b[0], b[1]}, {b[2], b[3]}, one.group, one.group};
    }
    void add(const Bounds& other) {
      for (int axis = 0; axis < 2; ++axis) {
        low[axis] = std::min(low[axis], other.low[axis]);
        high[axis] = std::max(high[axis], other.high[axis]);
      }
      first_group = std::min(first_group, other.first_group);
      last_group = std::max(last_group, other.last_group);
    }
    bool touches(const Bounds& other) const {
      return low[0] <= other.high[0] && other.low[0] <= high[0] && low[1] <= other.high[1] &&
             other.low[1] <= high[1] && first_group <= other.last_group &&
             other.first_group <= last_group;
    }
  };

  // The leaves [first, end). Its index is that of a binary heap.
  struct Branch {
    int64_t index, first, end;

    bool splits() const { return end - first > leaf_size; }
    int64_t middle() const { return std::midpoint(first, end); }
    Branch left() const { return {2 * index, first, middle()}; }
    Branch right() const { return {2 * index + 1, middle(), end}; }
  };

  Branch root() const { return {1, 0, size_}; }

  static Real centre(const Leaf& leaf, int axis) {
    const Box<Real>& box = leaf.entrant.box;
    const Real value = leaf.entrant.is_rotated ? box[axis] : box[axis] / 2 + box[axis + 2] / 2;
    return std::isfinite(value) ? value : 0;
  }

  void sort(const Branch& branch) {
    bounds_[branch.index] = {};
    if (!branch.splits()) return;
    const std::span all(leaves_ + branch.first, leaves_ + branch.end);
    Bounds centres;
    for (const Leaf& leaf : all) {
      const std::array at{centre(leaf, 0), centre(leaf, 1)};
      centres.add({at, at, leaf.entrant.group, leaf.entrant.group});
    }
    const int axis = centres.high[0] - centres.low[0] >= centres.high[1] - centres.low[1] ? 0 : 1;
    const auto key = [&](const Leaf& leaf) {
      return std::pair(leaf.entrant.group, centre(leaf, axis));
    };
    std::nth_element(all.data(), leaves_ + branch.middle(), leaves_ + branch.end,
                     [&](const Leaf& a, const Leaf& b) { return key(a) < key(b); });
    sort(branch.left());
    sort(branch.right());
  }

  template <class Overlaps>
  bool is_beaten(const Branch& branch, const Entrant<Real>& own, const Bounds& bounds,
                 Overlaps overlaps) const {
    if (!bounds_[branch.index].touches(bounds)) return false;
    if (branch.splits())
      return is_beaten(branch.left(), own, bounds, overlaps) ||
             is_beaten(branch.right(), own, bounds, overlaps);
    return std::any_of(leaves_ + branch.first, leaves_ + branch.end, [&](const Leaf& other) {
      return other.is_kept && other.entrant.group == own.group &&
             overlaps(other.entrant.box, own.box);
    });
  }

  Leaf* leaves_;
  int32_t* leaf_of_;  // each rank's
  Bounds* bounds_;    // each branch's
  int64_t size_ = 0;
};

}  // namespace roikit::reference
