#include "nodes/selection/ranking.hpp"

#include <bit>
#include <functional>
#include <numeric>

#include "jit/x86/compiled.hpp"

namespace roikit {

int find_passing(Isa isa, const Scan& scan, int64_t first, int count,
                 std::array<uint16_t, scan_piece + 16>& places) {
  int found = 0, at = 0;
  if (scan.values.type == DataType::f32 && scan.step == 1 && !std::isnan(scan.least)) {
    const float* values = static_cast<const float*>(scan.values.data) + scan.first + first;
    run_as(isa, [&](auto width) {
      constexpr int lanes = width / sizeof(float);
      for (; at + 64 <= count; at += 64) {
        std::uint64_t mask = 0;
        for (int i = 0; i < 64; i += lanes)
          mask |= std::uint64_t{at_least_mask(width, values + at + i, scan.least)} << i;
        if (scan.suspect_below > -INFINITY) {
          std::uint64_t sound = 0;
          for (int i = 0; i < 64; i += lanes)
            sound |= std::uint64_t{at_least_mask(width, values + at + i, scan.suspect_below)} << i;
          mask |= ~sound;  // NaN too, which a task that has suspects passes over
        }
        for (; mask != 0; mask &= mask - 1)
          places[found++] = static_cast<uint16_t>(at + std::countr_zero(mask));
      }
    });
  }
  for (; at < count; ++at) {
    places[found] = static_cast<uint16_t>(at);
    found += scan.passes(scan[first + at]) ? 1 : 0;
  }
  return found;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the buckets in use are cleared
Ranking::Ranking(Key* keys, Key* spare, int64_t count) : keys_(keys) {
  if (count <= 16) {
    std::sort(keys, keys + count, std::greater());
    sorted_ = count;
    return;
  }
  Key lowest = UINT64_MAX, highest = 0;
  for (int64_t i = 0; i < count; ++i) {
    lowest = std::min(lowest, keys[i]);
    highest = std::max(highest, keys[i]);
  }
  const auto wanted = static_cast<Key>(std::min<int64_t>(count, most_buckets));
  const auto shift = static_cast<int>(std::bit_width((highest - lowest) / wanted));
  const auto bucket_of = [=](Key key) { return (highest - key) >> shift; };
  const auto used = ends_.begin() + static_cast<int>(bucket_of(lowest)) + 2;
  std::fill(ends_.begin(), used, 0);
  for (int64_t i = 0; i < count; ++i) ++ends_[bucket_of(keys[i]) + 1];
  std::partial_sum(ends_.begin(), used, ends_.begin());
  for (int64_t i = 0; i < count; ++i) spare[ends_[bucket_of(keys[i])]++] = keys[i];
  keys_ = spare;
}

void Ranking::sort_bucket() {
  sorted_ = ends_[bucket_++];
  if (sorted_ - at_ > 1) std::sort(keys_ + at_, keys_ + sorted_, std::greater());
}

}  // namespace roikit
