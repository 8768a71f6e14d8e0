// The points of a few queries in one head. Their geometry is worked out in vectors.
#pragma once

#include "jit/corners.hpp"
#include "nodes/sampling/problem.hpp"

namespace roikit::sampling {

static_assert(max_points <= jit::Corners::most_points);

/// It lives in scratch, and `start` comes before all else.
class Block {
 public:
  /// As many queries as keep their corners in a small part of the first cache.
  static int64_t most_queries(const Problem& p) { return std::max(256 / p.points, 1); }

  void start(const Problem& p, Isa isa);
  /// Takes `queries` rows, the first of which is `row`, and finds their corners.
  void take(int64_t row, int64_t queries);
  /// For a kernel on those rows of `tensor`, which is like the output. It prefetches the same
  /// head's next block.
  jit::CornerArgs args_for(const void* tensor) const;

  /// Zeros, for the gradient's kernel to add to.
  float* fresh_dots();
  /// From the dots, those of the locations and the weights.
  void store_gradients(const GradientTensors& to);

 private:
  template <class T, std::size_t each = 1>
  using Array = std::array<T, each * jit::Corners::capacity>;

  /// Calls `body(place, point)`.
  template <class Body>
  void for_points(const Body& body) const;

  alignas(cache_line) jit::Corners corners_;
  Array<int32_t> heights_, widths_, starts_;
  Array<float, 2> locations_, by_location_;
  Array<float> weights_, by_weight_;
  Array<float, corner_count> dots_;
  const Problem* problem_;
  Isa isa_;
  int64_t row_, queries_;
};

}  // namespace roikit::sampling
