// A run of boxes in the form that vector code reads.
#pragma once

#include "nodes/selection/pairwise_iou/overlap.hpp"

namespace roikit::pairwise_iou {

/// It has an array for each member of Box. At 24 bytes a box, it leaves most of the first-level
/// cache to the output.
struct Stretch {
  static constexpr int64_t longest = 512;
  alignas(cache_line) float x1[longest], y1[longest], x2[longest], y2[longest], area[longest],
      slant[longest];

  void set(int64_t j, const Box<float>& box) {
    x1[j] = box.x1;
    y1[j] = box.y1;
    x2[j] = box.x2;
    y2[j] = box.y2;
    area[j] = box.area;
    slant[j] = box.slant;
  }
  Box<float> operator[](int64_t j) const {
    return {.x1 = x1[j], .y1 = y1[j], .x2 = x2[j], .y2 = y2[j], .area = area[j], .slant = slant[j]};
  }
};

}  // namespace roikit::pairwise_iou
