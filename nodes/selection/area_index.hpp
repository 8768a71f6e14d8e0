// Chains kept boxes by group and by area.
//
// The IoU of two boxes is at most the smaller area over the larger. So an IoU above t needs areas
// within a factor of 1 / t, and a new box need only meet the size classes in that range.
#pragma once

#include <algorithm>

#include "nodes/selection/box_pages.hpp"

namespace roikit {

/// Cuts the logarithm of the area into equal steps. A positive float's bits, read as an integer,
/// are its base-2 logarithm in units of 2^23, plus a constant and an error that spans less than
/// 0.09.
class SizeClasses {
 public:
  static constexpr int octave_bits = 23;

  /// One class for all.
  SizeClasses() = default;
  /// A class is as wide as the reach, or down to half that, so a box meets 3 to 5 of them.
  explicit SizeClasses(float threshold) {
    if (threshold < std::numeric_limits<float>::min()) return;
    constexpr float error = 0.1F, most_octaves = 127;
    const float octaves = std::clamp(error - std::log2(threshold), error, most_octaves);
    reach_ = static_cast<int>(octaves * (1 << octave_bits));
    class_bits_ = static_cast<int>(std::bit_width(static_cast<uint32_t>(reach_))) - 1;
  }
  SizeClasses with_class_bits(int least, int most) const {
    SizeClasses other = *this;
    other.class_bits_ = std::clamp(class_bits_, least, most);
    return other;
  }

  int64_t of(float area) const { return at(bits_as<int32_t>(area)); }
  /// The range of classes whose boxes could suppress one of this area.
  int64_t first_near(float area) const { return at(int64_t{bits_as<int32_t>(area)} - reach_); }
  int64_t last_near(float area) const { return at(int64_t{bits_as<int32_t>(area)} + reach_); }

 private:
  int64_t at(int64_t bits) const { return std::clamp<int64_t>(bits, 0, INT32_MAX) >> class_bits_; }

  int reach_ = INT32_MAX, class_bits_ = 31;
};

/// A hash table of chains. Keys that collide share a chain, which costs time but misses nothing.
class ChainTable {
 public:
  ChainTable(Carver& carver, int64_t most_chains) : chains_(carver.take<Chain>(most_chains)) {}

  /// `size` is a power of two.
  void clear(int64_t size) {
    mask_ = static_cast<uint32_t>(size - 1);
    std::fill_n(chains_, size, no_page);
  }
  std::span<const Chain> all() const { return {chains_, std::size_t{mask_} + 1}; }

  /// One key's chains lie side by side, so that neighbouring offsets never collide.
  Chain& at(std::uint64_t key, int64_t offset) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return chains_[((key * golden_ratio >> 32) + offset) & mask_];
  }

 private:
  Chain* chains_;
  uint32_t mask_ = 0;
};

template <class Box>
class AreaIndex {
 public:
  /// A few pages take less time to read than to choose among.
  static int64_t chains_for(int64_t boxes) {
    constexpr int64_t few_boxes = 256, boxes_a_chain = 4, most_chains = 4096;
    if (boxes <= few_boxes) return 1;
    return static_cast<int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(std::min(boxes / boxes_a_chain, most_chains))));
  }

  void start(ChainTable& table, const OverlapRule& rule, int64_t most_boxes) {
    table.clear(chains_for(most_boxes));
    classes_ = table.all().size() == 1 ? SizeClasses() : SizeClasses(rule.threshold);
  }

  Chain& chain_of(const ChainTable& table, const Box& box) const {
    return table.at(box.group, classes_.of(box.area));
  }

  /// Whether `test` holds for any chain that could suppress the box. The likeliest comes first.
  template <class Test>
  bool any_chain(const ChainTable& table, const Box& box, const Test& test) const {
    const int64_t own = classes_.of(box.area), last = classes_.last_near(box.area);
    if (test(table.at(box.group, own))) return true;
    for (int64_t other = classes_.first_near(box.area); other <= last; ++other) {
      if (other != own && test(table.at(box.group, other))) return true;
    }
    return false;
  }

 private:
  SizeClasses classes_;
};

}  // namespace roikit
