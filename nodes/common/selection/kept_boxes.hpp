// The boxes that a list has kept, arranged so that a new one meets only those that could suppress
// it. An IoU above t needs areas within a factor of 1 / t, so boxes are filed by group and by area.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "nodes/common/compiled.hpp"
#include "nodes/common/parallel.hpp"
#include "nodes/common/selection/boxes.hpp"

namespace roikit {

template <class Box>
class KeptBoxes {
 public:
  KeptBoxes(Carver& carver, int64_t capacity)
      : boxes_(carver.take<Box>(capacity)),
        heads_(carver.take<int>(files_for(capacity))),
        pages_(carver.take<Page>(capacity / page_size + files_for(capacity))) {}

  /// Empties it, for a list that keeps at most `most`.
  void start(const OverlapRule& rule, int64_t most) {
    rule_ = rule;
    count_ = used_pages_ = 0;
    file_mask_ = static_cast<uint32_t>(files_for(most) - 1);
    std::fill_n(heads_, file_mask_ + 1, -1);
    // A float's bits are its logarithm to within 0.09, in units of 2^23.
    reach_ = static_cast<int>(std::clamp(0.1F - std::log2(rule.threshold), 0.1F, 127.F) * 0x1p23F);
    if (file_mask_ == 0 || rule.threshold < 0x1p-126F) reach_ = INT32_MAX;
    class_bits_ = static_cast<int>(std::bit_width(static_cast<uint32_t>(reach_)));
    if (reach_ != INT32_MAX) --class_bits_;
  }

  /// Keeps the box, unless a kept one suppresses it.
  bool admit_plainly(const Box& box) {
    if (std::any_of(boxes_, boxes_ + count_,
                    [&](const Box& other) { return suppresses(other, box, rule_); }))
      return false;
    boxes_[count_++] = box;
    return true;
  }

  template <int bytes>
  bool admit(const Box& box, VectorBytes<bytes> width) {
    if (!(box.area > 0 && box.area < INFINITY)) return true;  // its IoU is never above 0
    const int64_t size = bits_as<int32_t>(box.area), own = size >> class_bits_;
    if (file_suppresses(file_of(box, own), box, width)) return false;
    for (int64_t other = std::max<int64_t>(size - reach_, 0) >> class_bits_;
         other <= std::min<int64_t>(size + reach_, INT32_MAX) >> class_bits_; ++other) {
      if (other != own && file_suppresses(file_of(box, other), box, width)) return false;
    }
    add(file_of(box, own), box);
    return true;
  }

 private:
  static constexpr int page_size = 16;

  // Unused places hold boxes that overlap nothing.
  struct alignas(cache_line) Page {
    std::array<float, page_size> x1, y1, x2, y2, area;
    std::array<int, page_size> box;
    int count, next;
  };

  static int64_t files_for(int64_t boxes) {
    return boxes <= 256 ? 1
                        : static_cast<int64_t>(std::bit_ceil(
                              static_cast<std::uint64_t>(std::min<int64_t>(boxes / 4, 4096))));
  }
  int& file_of(const Box& box, int64_t size_class) {
    return heads_[((static_cast<std::uint64_t>(box.group) * 0x9e3779b97f4a7c15 >> 40) +
                   size_class) &
                  file_mask_];
  }

  void add(int& head, const Box& box) {
    if (head < 0 || pages_[head].count == page_size) {
      Page& fresh = pages_[used_pages_];
      fresh.count = 0;
      fresh.y1 = fresh.x2 = fresh.y2 = {};
      fresh.x1.fill(INFINITY);
      fresh.area.fill(1);
      fresh.next = std::exchange(head, used_pages_++);
    }
    Page& page = pages_[head];
    const int at = page.count++;
    page.x1[at] = box.bounds.x1;
    page.y1[at] = box.bounds.y1;
    page.x2[at] = box.bounds.x2;
    page.y2[at] = box.bounds.y2;
    page.area[at] = box.area;
    page.box[at] = count_;
    boxes_[count_++] = box;
  }

  // Vectors find the few boxes whose bounds overlap enough, and those get the exact test.
  template <int bytes>
  bool file_suppresses(int head, const Box& box, VectorBytes<bytes> width) const {
    constexpr int lanes = bytes / sizeof(float);
    typedef float Vector
        __attribute__((vector_size(bytes), may_alias));  // NOLINT(modernize-use-using)
    const float share = 0.999F * rule_.threshold / (1 + rule_.threshold), extra = rule_.extra;
    // Subtracting zero spreads a number over the lanes.
    const Vector zero{}, x1 = box.bounds.x1 - zero, y1 = box.bounds.y1 - zero,
                         x2 = box.bounds.x2 - zero, y2 = box.bounds.y2 - zero,
                         area = box.area - zero;
    for (; head >= 0; head = pages_[head].next) {
      const Page& page = pages_[head];
      uint32_t mask = 0;
      for (int i = 0; i < page_size; i += lanes) {
        const Vector left = *reinterpret_cast<const Vector*>(&page.x1[i]),
                     top = *reinterpret_cast<const Vector*>(&page.y1[i]);
        const Vector right = *reinterpret_cast<const Vector*>(&page.x2[i]),
                     bottom = *reinterpret_cast<const Vector*>(&page.y2[i]);
        const Vector other = *reinterpret_cast<const Vector*>(&page.area[i]);
        Vector across = (right < x2 ? right : x2) - (left > x1 ? left : x1) + extra;
        across = across > zero ? across : zero;
        Vector both = across * ((bottom < y2 ? bottom : y2) - (top > y1 ? top : y1) + extra);
        if constexpr (!std::is_same_v<Box, Upright>) {
          both = both < area ? both : area;
          both = both < other ? both : other;
        }
        const Vector margin = both - (share * other + share * area);
        mask |= at_least_mask(width, reinterpret_cast<const float*>(&margin),
                              std::numeric_limits<float>::denorm_min())
                << i;
      }
      for (; mask != 0; mask &= mask - 1) {
        if (suppresses(boxes_[page.box[std::countr_zero(mask)]], box, rule_)) return true;
      }
    }
    return false;
  }

  Box* boxes_;
  int* heads_;
  Page* pages_;
  OverlapRule rule_;
  int count_ = 0, used_pages_ = 0, reach_ = 0, class_bits_ = 0;
  uint32_t file_mask_ = 0;
};

}  // namespace roikit
