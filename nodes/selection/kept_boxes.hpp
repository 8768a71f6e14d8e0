// The boxes that a list has kept, arranged so that a new one meets only those that could suppress
// it. An IoU above t needs areas within a factor of 1 / t, so boxes are filed by group and by area.
// Once a file grows long they are filed by place too, which keeps scattered boxes linear in time.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "jit/x86/compiled.hpp"
#include "nodes/boxes.hpp"
#include "runtime/parallel.hpp"

namespace roikit {

template <class Box>
class KeptBoxes {
 public:
  KeptBoxes(Carver& carver, int64_t capacity)
      : boxes_(carver.take<Box>(capacity)),
        heads_(carver.take<int>(most_files(capacity))),
        pages_(carver.take<Page>(capacity / page_size + most_files(capacity))),
        links_(carver.take<Link>(capacity / page_size + most_files(capacity))),
        extents_(carver.take<Extent>(capacity >= crowd ? most_classes : 0)) {}

  /// Empties it, for a list that keeps at most `most`.
  void start(const OverlapRule& rule, int64_t most) {
    rule_ = rule;
    most_ = most;
    by_place_ = false;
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
  template <int bytes>
  bool admit(const Box& box, VectorBytes<bytes> width) {
    if (!(box.area > 0 && box.area < INFINITY)) return true;  // its IoU is never above 0
    if (by_place_ ? suppressed_by_place(box, width) : suppressed_by_size(box, width)) return false;
    boxes_[count_] = box;
    if (add(count_++) * page_size > crowd && !by_place_) file_by_place();
    return true;
  }

 private:
  static constexpr int page_size = 16;
  static constexpr int crowd = 512;  ///< Boxes in one file.
  static constexpr int finest_place_bits = 23, coarsest_place_bits = 25,
                       most_classes = 1 << (31 - finest_place_bits);

  // The largest sides of a size class's boxes, and the inverse of the side of its cells.
  struct Extent {
    double width = -1, height = -1, cells_a_unit = 0;
  };

  // Unused places hold boxes that overlap nothing.
  struct alignas(cache_line) Page {
    std::array<float, page_size> x1, y1, x2, y2, area;
    std::array<int, page_size> box;
  };
  struct Link {
    int count, next, depth;
  };

  static int64_t files_for(int64_t boxes) {
    return boxes <= 256 ? 1
                        : static_cast<int64_t>(std::bit_ceil(
                              static_cast<std::uint64_t>(std::min<int64_t>(boxes / 4, 4096))));
  }
  static int64_t places_for(int64_t boxes) {
    return static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(boxes / 16)));
  }
  static int64_t most_files(int64_t boxes) { return std::max(files_for(boxes), places_for(boxes)); }

  int& file_of(const Box& box, int64_t size_class, int64_t column = 0, int64_t row = 0) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15, mixer = 0xbf58476d1ce4e5b9;
    std::uint64_t key = box.group;
    if (by_place_) key = ((key * mixer + size_class) * mixer + row) * mixer + column;
    return heads_[((key * golden >> 32) + size_class) & file_mask_];
  }

  int64_t class_of(int64_t size) const {
    return std::clamp<int64_t>(size, 0, INT32_MAX) >> class_bits_;
  }
  static int64_t cell_of(double place, const Extent& extent) {
    const double cell = std::floor(place * extent.cells_a_unit);
    return cell > -0x1p40 ? static_cast<int64_t>(std::min(cell, 0x1p40)) : -(int64_t{1} << 40);
  }
  static double middle(float low, float high) { return (double{low} + high) / 2; }
  double side(float low, float high) const { return double{high} - low + rule_.extra; }

  template <int bytes>
  bool suppressed_by_size(const Box& box, VectorBytes<bytes> width) {
    const int64_t size = bits_as<int32_t>(box.area), own = class_of(size);
    if (file_suppresses(file_of(box, own), box, width)) return true;
    for (int64_t other = class_of(size - reach_); other <= class_of(size + reach_); ++other) {
      if (other != own && file_suppresses(file_of(box, other), box, width)) return true;
    }
    return false;
  }

  // How far apart along an axis the centres of a box and of one that suppresses it can be. The two
  // must touch, and upright ones must share more than the threshold of the longer side.
  double distance(const Box& box, double own_side, double largest_side) const {
    const double touching = 0.501 * (own_side + largest_side), share = 0.99 * rule_.threshold;
    if (!std::is_same_v<Box, Upright> || box.area < 0x1p-100F || share <= 0) return touching;
    return std::min(touching, own_side * std::max(1 - share, (1 - share) / (2 * share)));
  }

  template <int bytes>
  bool suppressed_by_place(const Box& box, VectorBytes<bytes> width) {
    const Corners& c = box.bounds;
    const double x = middle(c.x1, c.x2), y = middle(c.y1, c.y2);
    const int64_t size = bits_as<int32_t>(box.area);
    for (int64_t other = class_of(size - reach_); other <= class_of(size + reach_); ++other) {
      const Extent& extent = extents_[other];
      if (extent.cells_a_unit == 0) continue;
      const double across = distance(box, side(c.x1, c.x2), extent.width),
                   down = distance(box, side(c.y1, c.y2), extent.height);
      const double cells = (2 * std::abs(across) * extent.cells_a_unit + 1) *
                           (2 * std::abs(down) * extent.cells_a_unit + 1);
      if (!(cells <= file_mask_)) {
        return std::any_of(heads_, heads_ + file_mask_ + 1,
                           [&](int head) { return file_suppresses(head, box, width); });
      }
      const int64_t left = cell_of(x - across, extent), right = cell_of(x + across, extent),
                    bottom = cell_of(y + down, extent);
      for (int64_t row = cell_of(y - down, extent); row <= bottom; ++row) {
        for (int64_t column = left; column <= right; ++column) {
          if (file_suppresses(file_of(box, other, column, row), box, width)) return true;
        }
      }
    }
    return false;
  }

  [[gnu::noinline]] void file_by_place() {
    by_place_ = true;
    used_pages_ = 0;
    class_bits_ = std::clamp(class_bits_, finest_place_bits, coarsest_place_bits);
    file_mask_ = static_cast<uint32_t>(places_for(most_) - 1);
    std::fill_n(heads_, file_mask_ + 1, -1);
    std::fill_n(extents_, most_classes, Extent{});
    for (int index = 0; index < count_; ++index) add(index);
  }

  int& file_for(const Box& box) {
    const int64_t size_class = class_of(bits_as<int32_t>(box.area));
    if (!by_place_) return file_of(box, size_class);
    const Corners& c = box.bounds;
    Extent& extent = extents_[size_class];
    if (extent.cells_a_unit == 0) extent.cells_a_unit = 1 / (3 * std::sqrt(double{box.area}));
    extent.width = std::max(extent.width, side(c.x1, c.x2));
    extent.height = std::max(extent.height, side(c.y1, c.y2));
    return file_of(box, size_class, cell_of(middle(c.x1, c.x2), extent),
                   cell_of(middle(c.y1, c.y2), extent));
  }

  // Returns the pages of its file.
  int add(int index) {
    const Box& box = boxes_[index];
    int& head = file_for(box);
    if (head < 0 || links_[head].count == page_size) {
      Page& fresh = pages_[used_pages_];

      fresh.y1 = fresh.x2 = fresh.y2 = {};
      fresh.x1.fill(INFINITY);
      fresh.area.fill(1);
      links_[used_pages_] = {0, head, head < 0 ? 1 : links_[head].depth + 1};
      head = used_pages_++;
    }
    Page& page = pages_[head];
    const int at = links_[head].count++;
    page.x1[at] = box.bounds.x1;
    page.y1[at] = box.bounds.y1;
    page.x2[at] = box.bounds.x2;
    page.y2[at] = box.bounds.y2;
    page.area[at] = box.area;
    page.box[at] = index;
    return links_[head].depth;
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
    for (; head >= 0; head = links_[head].next) {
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
      mask &= (1U << links_[head].count) - 1;  // the other places name no box
      for (; mask != 0; mask &= mask - 1) {
        if (suppresses(boxes_[page.box[std::countr_zero(mask)]], box, rule_)) return true;
      }
    }
    return false;
  }

  Box* boxes_;
  int* heads_;
  Page* pages_;
  Link* links_;
  Extent* extents_;
  OverlapRule rule_;
  int64_t most_ = 0;
  bool by_place_ = false;
  int count_ = 0, used_pages_ = 0, reach_ = 0, class_bits_ = 0;
  uint32_t file_mask_ = 0;
};

}  // namespace roikit
