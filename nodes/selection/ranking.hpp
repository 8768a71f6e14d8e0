// Finds a list's candidates, and hands them out in rank order without sorting more than it must.
#pragma once

#include <algorithm>
#include <array>

#include "nodes/selection/plan.hpp"
#include "roikit/types.hpp"

namespace roikit {

constexpr int scan_piece = 1024;

/// The places, counted from `first`, of those of `count` values that pass. Returns their number.
/// Place p is looked at only if bit `p % 64` of `wanted` is set.
int find_passing(Isa isa, const Scan& scan, int64_t first, int count,
                 std::array<uint16_t, scan_piece + 16>& places, std::uint64_t wanted = UINT64_MAX);

/// Spreads keys over buckets by their high bits, and sorts a bucket only when it is reached.
class Ranking {
 public:
  static constexpr int most_buckets = 2048;

  /// `spare` is as large as `keys`.
  Ranking(Key* keys, Key* spare, int64_t count);

  Key next() {
    while (at_ == sorted_) sort_bucket();
    return keys_[at_++];
  }

 private:
  void sort_bucket();

  Key* keys_;
  int64_t at_ = 0, sorted_ = 0;
  int bucket_ = 0;
  std::array<uint32_t, most_buckets + 1> ends_;
};

}  // namespace roikit
