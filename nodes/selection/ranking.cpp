#include "nodes/selection/ranking.hpp"

#include <bit>
#include <functional>
#include <numeric>

#include "jit/x86/compiled.hpp"

namespace roikit {
namespace {

constexpr int word = 64;  // values, which have a bit each

// A bit for each of the values from `first` on that is `least` or more.
template <DataType type, int bytes>
std::uint64_t at_least_word(VectorBytes<bytes> width, const void* values, int64_t first,
                            float least) {
  constexpr int lanes = bytes / sizeof(float);
  std::uint64_t mask = 0;
  for (int i = 0; i < word; i += lanes) {
    if constexpr (type == DataType::f32) {
      const float* at = static_cast<const float*>(values) + first + i;
      mask |= std::uint64_t{at_least_mask(width, at, least)} << i;
    } else {
      const uint16_t* at = static_cast<const uint16_t*>(values) + first + i;
      mask |= std::uint64_t{at_least_mask<type>(width, at, least)} << i;
    }
  }
  return mask;
}

// `count` is a multiple of `word`.
template <DataType type>
int find_in_words(Isa isa, const Scan scan, int64_t first, int count, uint16_t* places,
                  std::uint64_t wanted) {
  int found = 0;
  run_as(isa, [&](auto width) {
    for (int at = 0; at < count; at += word) {
      const int64_t start = scan.first + first + at;
      std::uint64_t mask = at_least_word<type>(width, scan.values.data, start, scan.least);
      // This takes in NaN too, which a task that has suspects passes over.
      if (scan.suspect_below > -INFINITY)
        mask |= ~at_least_word<type>(width, scan.values.data, start, scan.suspect_below);
      for (mask &= wanted; mask != 0; mask &= mask - 1)
        places[found++] = static_cast<uint16_t>(at + std::countr_zero(mask));
    }
  });
  return found;
}

}  // namespace

int find_passing(Isa isa, const Scan& scan, int64_t first, int count,
                 std::array<uint16_t, scan_piece + 16>& places, std::uint64_t wanted) {
  int found = 0, at = 0;
  const DataType type = scan.values.type;
  if (type != DataType::f64 && scan.step == 1 && !std::isnan(scan.least)) {
    const auto find = type == DataType::f32    ? find_in_words<DataType::f32>
                      : type == DataType::bf16 ? find_in_words<DataType::bf16>
                                               : find_in_words<DataType::f16>;
    at = count - count % word;
    found = find(isa, scan, first, at, places.data(), wanted);
  }
  for (; at < count; ++at) {
    places[found] = static_cast<uint16_t>(at);
    found += scan.passes(scan[first + at]) ? static_cast<int>(wanted >> at % word & 1) : 0;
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
