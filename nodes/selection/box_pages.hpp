// Holds kept boxes in chains of pages, and tests a new box against a whole chain in vectors.
// An index decides which boxes share a chain.
#pragma once

#include <array>
#include <bit>
#include <limits>

#include "base/carver.hpp"
#include "jit/x86/compiled.hpp"
#include "nodes/selection/nearness.hpp"

namespace roikit {

/// The newest page of a chain, or `no_page`.
using Chain = int;
constexpr Chain no_page = -1;

template <class Box>
class BoxPages {
 public:
  static constexpr int page_size = 16;

  /// Each chain may have one page that is not full.
  BoxPages(Carver& carver, int64_t most_boxes, int64_t most_chains)
      : boxes_(carver.take<Box>(most_boxes)),
        pages_(carver.take<Page>(most_boxes / page_size + most_chains)),
        links_(carver.take<Link>(most_boxes / page_size + most_chains)) {}

  void start(const OverlapRule& rule) {
    rule_ = rule;
    count_ = used_pages_ = 0;
  }
  /// Keeps the boxes, to be put into other chains.
  void drop_chains() { used_pages_ = 0; }

  int count() const { return count_; }
  const Box& operator[](int index) const { return boxes_[index]; }
  /// Returns its index.
  int keep(const Box& box) {
    boxes_[count_] = box;
    return count_++;
  }

  /// Adds a kept box to a chain, and returns the pages that this then has.
  int link(int index, Chain& chain) {
    if (chain == no_page || links_[chain].count == page_size) chain = new_page(chain);
    const Box& box = boxes_[index];
    Page& page = pages_[chain];
    const int at = links_[chain].count++;
    page.x1[at] = box.bounds.x1;
    page.y1[at] = box.bounds.y1;
    page.x2[at] = box.bounds.x2;
    page.y2[at] = box.bounds.y2;
    page.area[at] = box.area;
    page.index[at] = index;
    return links_[chain].depth;
  }

  /// Vectors find the few boxes whose bounds overlap enough, and those get the exact test.
  ///
  /// An IoU above t means that the intersection is above t / (1 + t) of the two areas together. The
  /// intersection of the bounds is at least the boxes' own, and a thousandth covers the rounding.
  /// Near the subnormal numbers it does not, so there every box is a suspect.
  template <int bytes>
  bool any_suppresses(Chain chain, const Box& box, VectorBytes<bytes> width) const {
    constexpr int lanes = bytes / sizeof(float);
    typedef float Vector
        __attribute__((vector_size(bytes), may_alias));  // NOLINT(modernize-use-using)
    const float share = 0.999F * rule_.threshold / (1 + rule_.threshold), extra = rule_.extra;
    const float least_margin = is_tiny(box) ? -INFINITY : std::numeric_limits<float>::denorm_min();
    // Subtracting zero spreads a number over the lanes.
    const Vector zero{}, x1 = box.bounds.x1 - zero, y1 = box.bounds.y1 - zero,
                         x2 = box.bounds.x2 - zero, y2 = box.bounds.y2 - zero,
                         area = box.area - zero;
    for (; chain != no_page; chain = links_[chain].next) {
      const Page& page = pages_[chain];
      uint32_t suspects = 0;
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
          // A turned box is smaller than its bounds.
          both = both < area ? both : area;
          both = both < other ? both : other;
        }
        const Vector margin = both - (share * other + share * area);
        suspects |= at_least_mask(width, reinterpret_cast<const float*>(&margin), least_margin)
                    << i;
      }
      suspects &= (1U << links_[chain].count) - 1;  // the other places name no box
      for (; suspects != 0; suspects &= suspects - 1) {
        if (suppresses(boxes_[page.index[std::countr_zero(suspects)]], box, rule_)) return true;
      }
    }
    return false;
  }

 private:
  struct alignas(cache_line) Page {
    std::array<float, page_size> x1, y1, x2, y2, area;
    std::array<int, page_size> index;
  };
  struct Link {
    int count;  // of the boxes on this page
    Chain next;
    int depth;  // the pages from this one on
  };

  // Its places hold plain numbers, since junk could be subnormal, and so slow.
  Chain new_page(Chain rest) {
    Page& page = pages_[used_pages_];
    page.y1 = page.x2 = page.y2 = {};
    page.x1.fill(INFINITY);
    page.area.fill(1);
    links_[used_pages_] = {
        .count = 0, .next = rest, .depth = rest == no_page ? 1 : links_[rest].depth + 1};
    return used_pages_++;
  }

  Box* boxes_;
  Page* pages_;
  Link* links_;
  OverlapRule rule_;
  int count_ = 0, used_pages_ = 0;
};

}  // namespace roikit
