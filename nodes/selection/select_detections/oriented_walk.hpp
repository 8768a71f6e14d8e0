// The CPU's walk of oriented candidates. Vectors pass over the better ones that are too far away,
// and the few others get the exact test.
#pragma once

#include "nodes/selection/greedy_walk.hpp"
#include "nodes/selection/select_detections/oriented.hpp"

namespace roikit {

class OrientedWalkOnCpu {
 public:
  OrientedWalkOnCpu(Carver& carver, const Selection& plan)
      : spare_(carver.take<Key>(plan.candidates)),
        pages_(carver.take<Page>(plan.walked / page_size + std::min(plan.walked, chains))) {}

  int run(Isa isa, const OrientedTask& task, int64_t image, std::span<Key> keys, Key* kept) {
    newest_.fill(no_page);
    used_pages_ = 0;
    const float threshold = task.plan.rule.threshold, farthest = farthest_rival(threshold);
    return keep_in_order(isa, task.plan, keys, spare_, kept, [&](uint32_t index, auto width) {
      const Gaussian own = task.gaussian(image, index);
      const bool stays = !has_rival(own, threshold, farthest, width);
      add(own);
      return stays;
    });
  }

 private:
  static constexpr int page_size = 16;
  // Groups that share a chain cost time, but miss nothing. Few models have more classes.
  static constexpr int64_t chains = 128;

  struct alignas(cache_line) Page {
    std::array<float, page_size> x, y, xx, yy, xy, determinant, root;
    std::array<int32_t, page_size> group;
    int count;
    Chain older;

    Gaussian operator[](int i) const {
      return {x[i], y[i], xx[i], yy[i], xy[i], determinant[i], group[i]};
    }
  };

  template <int bytes>
  bool has_rival(const Gaussian own, float threshold, float farthest,
                 VectorBytes<bytes> width) const {
    const float root = std::sqrt(own.determinant);
    for (Chain at = newest_[own.group % chains]; at != no_page; at = pages_[at].older) {
      const Page& page = pages_[at];
      std::array<float, page_size> excess;  // NOLINT(cppcoreguidelines-pro-type-member-init)
#pragma GCC unroll 1
      for (int i = 0; i < page_size; ++i)
        excess[i] = Distance<float>::of(page[i], own, page.root[i] * root).at_least() - farthest;
      uint32_t far = 0;
      for (int i = 0; i < page_size; i += bytes / sizeof(float))
        far |= at_least_mask(width, &excess[i], 0) << i;
      for (uint32_t near = ~far & ((1U << page.count) - 1); near != 0; near &= near - 1) {
        const Gaussian other = page[std::countr_zero(near)];
        if (other.group == own.group && prob_iou(other, own) > threshold) return true;
      }
    }
    return false;
  }

  void add(const Gaussian& own) {
    Chain& chain = newest_[own.group % chains];
    if (chain == no_page || pages_[chain].count == page_size) {
      pages_[used_pages_] = {.older = chain};
      chain = used_pages_++;
    }
    Page& page = pages_[chain];
    const int i = page.count++;
    page.x[i] = own.x;
    page.y[i] = own.y;
    page.xx[i] = own.xx;
    page.yy[i] = own.yy;
    page.xy[i] = own.xy;
    page.determinant[i] = own.determinant;
    page.root[i] = std::sqrt(own.determinant);
    page.group[i] = own.group;
  }

  Key* spare_;
  Page* pages_;
  std::array<Chain, chains> newest_{};
  int used_pages_ = 0;
};

}  // namespace roikit
