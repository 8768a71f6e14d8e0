// Indexes all of a long list's candidates by place, before any is kept or dropped.
//
// There is a grid for each power of two, whose cells are that wide. A box lies in the finest grid
// whose cells are wider than it, in the cell that holds its centre. The cells of all grids share
// one hash table of linked lists. A box's *rank* is its place in its sorted list.
#pragma once

#include "nodes/selection/cuda/sort.hpp"
#include "nodes/selection/nearness.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {

template <class Box>
struct CandidateGrid {
  /// Cells are from 2^-31 to 2^31 wide. The last grid is one cell, for all larger boxes.
  static constexpr int grids = 64, finest_exponent = -31;

  // The arrays have a part for each list. Links hold a rank plus one, so that zeros are empty.
  int64_t capacity = 0;  ///< Of a list; 0 if there is no index.
  int bucket_bits = 0;
  int *buckets, *next;
  unsigned long long* used_grids;  ///< A bit for each.
  Box* boxes;

  __device__ void insert(int64_t list, int rank, const Box& box, const OverlapRule& rule) const {
    const Span x = Span::of(box.bounds.x1, box.bounds.x2, rule),
               y = Span::of(box.bounds.y1, box.bounds.y2, rule);
    const double longest = greater(greater(x.side, y.side), width_of(0) / 2);
    const int grid =
        longest < width_of(grids - 2) ? ilogb(longest) + 1 - finest_exponent : grids - 1;
    const double scale = cells_a_unit(grid);
    int& first = bucket(
        list, cell_key(box.group, grid, Cells::at(x.centre, scale), Cells::at(y.centre, scale)));
    boxes[list * capacity + rank] = box;
    next[list * capacity + rank] = atomicExch(&first, rank + 1);
    if ((used_grids[list] >> grid & 1) == 0) atomicOr(used_grids + list, 1ULL << grid);
  }

  /// Calls `visit(rank)` for all that could suppress the box, and some more, until that returns
  /// false. `parts` threads share the cells. Returns false if it gave up, where boxes crowd or the
  /// box spans many cells.
  template <class Visit>
  __device__ bool search(int64_t list, const Box& box, const OverlapRule& rule, int part, int parts,
                         Visit visit) const {
    // Each step waits for memory. This many take as long as comparing with 10,000 boxes.
    int steps_left = 512;
    const Span x = Span::of(box.bounds.x1, box.bounds.x2, rule),
               y = Span::of(box.bounds.y1, box.bounds.y2, rule);
    const double t = least_shared(box, rule), longest = greater(x.side, y.side);
    const double least_area = sure_threshold(box, rule) * box.area;
    int turn = 0;
    for (unsigned long long left = used_grids[list]; left != 0; left &= left - 1) {
      const int grid = __ffsll(static_cast<long long>(left)) - 1;
      const bool is_last = grid == grids - 1;
      const double width = width_of(grid);
      const bool too_small = !is_last && (width <= t * longest || width * width < least_area);
      const bool too_large = grid > 0 && t * width / 2 >= longest;
      if (too_small || too_large) continue;
      const Cells columns =
          is_last ? Cells{0, 0} : Cells::near(x, width_of(grid), t, cells_a_unit(grid));
      const Cells rows =
          is_last ? Cells{0, 0} : Cells::near(y, width_of(grid), t, cells_a_unit(grid));
      if (!(columns.count() * rows.count() <= steps_left * parts)) return false;
      for (int64_t row = rows.first; row <= rows.last; ++row) {
        for (int64_t column = columns.first; column <= columns.last; ++column) {
          if (turn++ % parts != part) continue;
          --steps_left;
          for (int link = bucket(list, cell_key(box.group, grid, column, row)); link != 0;
               link = next[list * capacity + link - 1]) {
            if (--steps_left < 0) return false;
            if (!visit(link - 1)) return true;
          }
        }
      }
    }
    return true;
  }

 private:
  static __device__ double width_of(int grid) { return ldexp(1.0, grid + finest_exponent); }
  static __device__ double cells_a_unit(int grid) {
    return grid == grids - 1 ? 0 : ldexp(1.0, -grid - finest_exponent);
  }
  __device__ int& bucket(int64_t list, std::uint64_t key) const {
    return buckets[(list << bucket_bits) + static_cast<int64_t>(key >> (64 - bucket_bits))];
  }
};

template <class Task>
__global__ void index_candidates(const __grid_constant__ Task task, const KeyLists keys,
                                 const CandidateGrid<typename Task::Box> grid, const int* refused) {
  for_threads(keys.lists * grid.capacity, [&](int64_t i) {
    const int64_t list = i / grid.capacity, rank = i % grid.capacity;
    if (rank >= keys.counts[list] || refused[list] != 0) return;
    typename Task::Box box{};
    if (task.decode(list, index_of(keys.sorted(list)[rank]), box) && can_overlap(box))
      grid.insert(list, static_cast<int>(rank), box, task.plan.rule);
  });
}

}  // namespace roikit::cuda
