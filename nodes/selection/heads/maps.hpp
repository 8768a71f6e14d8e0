// A network's outputs for a pyramid, read where they lie.
//
// Each *level* has a map of scores, `[N, A * C, H, W]`, and one of deltas, `[N, A * 4, H, W]`, for
// the A anchors of a cell and C classes. Anchors are numbered by level, then pixel, then place in
// the cell. A candidate's index is `anchor * C + class`, which decides ties.
#pragma once

#include "base/fault.hpp"
#include "layouts/strides.hpp"
#include "nodes/boxes.hpp"

namespace roikit {

struct HeadMap {
  Reals values;
  Strides strides;

  ROIKIT_HOST_DEVICE float at(int64_t image, int64_t channel, int64_t pixel) const {
    return values[strides.at(image, channel, pixel)];
  }
  /// Four channels from a multiple of 4 on, which never straddle a block.
  ROIKIT_HOST_DEVICE Corners four_at(int64_t image, int64_t channel, int64_t pixel) const {
    return Corners::at(values, strides.at(image, channel, pixel), strides.channel(1));
  }
};

struct HeadLevel {
  HeadMap scores, deltas;
  HeadMap centerness;         ///< FCOS alone has it.
  uint32_t channels, pixels;  ///< Of `scores`.
  uint32_t cell_anchors, first_anchor;
};

struct AnchorPlace {
  int level;
  uint32_t pixel, in_cell;
};

struct HeadMaps {
  /// SSD512 has seven. All of this travels as a GPU kernel's argument, of 4 KiB at most.
  static constexpr int most_levels = 8;

  HeadLevel levels[most_levels];
  int level_count;
  Layout layout;
  int64_t images;
  uint32_t classes, anchors;

  ROIKIT_HOST_DEVICE AnchorPlace place_of(uint32_t anchor) const {
    int level = level_count - 1;
    while (levels[level].first_anchor > anchor) --level;
    const uint32_t within = anchor - levels[level].first_anchor, each = levels[level].cell_anchors;
    return {level, within / each, within % each};
  }
  ROIKIT_HOST_DEVICE Corners deltas_at(int64_t image, const AnchorPlace& place) const {
    return levels[place.level].deltas.four_at(image, 4 * int64_t{place.in_cell}, place.pixel);
  }
};

/// A row for each image, or one for all: a height, a width, and maybe scales.
struct ImageFacts {
  Reals values;
  int columns;
  int64_t rows;
  Fault::Kind port;

  ROIKIT_HOST_DEVICE float at(int64_t image, int column) const {
    return values[(rows == 1 ? 0 : image * columns) + column];
  }
  ROIKIT_HOST_DEVICE float height(int64_t image) const { return at(image, 0); }
  ROIKIT_HOST_DEVICE float width(int64_t image) const { return at(image, 1); }

  ROIKIT_HOST_DEVICE Fault fault_of(int64_t row) const {
    for (int column = 0; column < columns; ++column) {
      const float value = at(row, column);
      if (!(value < INFINITY && (column < 2 ? value > 0 : value >= 0)))
        return {port, row, bits_as<uint32_t>(value), column};
    }
    return {};
  }
};

/// torchvision's BoxCoder, with the clipping that always follows it.
struct BoxCoder {
  Corners divisors;
  ImageFacts sizes;

  ROIKIT_HOST_DEVICE Corners clipped(int64_t image, const Corners& box) const {
    return box.clipped(sizes.width(image), sizes.height(image));
  }
  ROIKIT_HOST_DEVICE Corners decoded(int64_t image, const Corners& anchor, const Corners& d) const {
    const Corners scaled{d.x1 / divisors.x1, d.y1 / divisors.y1, d.x2 / divisors.x2,
                         d.y2 / divisors.y2};
    return clipped(image, anchor.stretched_by(scaled.with_bounded_growth(), 0));
  }
};

/// False for a box that has a NaN.
ROIKIT_HOST_DEVICE inline bool has_sides_of(const Corners& box, float least) {
  return box.x2 - box.x1 >= least && box.y2 - box.y1 >= least;
}

}  // namespace roikit
