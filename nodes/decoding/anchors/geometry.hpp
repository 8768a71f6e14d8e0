// Where the anchors of one level lie.
#pragma once

#include "base/elements.hpp"
#include "roikit/stages.hpp"

namespace roikit {

/// In a cell. A level's sizes travel as a GPU kernel's argument.
constexpr int max_cell_anchors = 256;

/// Arrays go x first, as a box's coordinates do.
template <class Real>
struct AnchorGrid {
  bool is_centred;
  int64_t cells[2], picture[2];
  Real cells_a_picture[2];  ///< If it is centred.
  int anchors;              ///< In a cell.
  float sizes[max_cell_anchors][2];

  ROIKIT_HOST_DEVICE int64_t boxes() const { return cells[0] * cells[1] * anchors; }

  /// Coordinate k of x1, y1, x2, y2, for the column or the row `cell`.
  ROIKIT_HOST_DEVICE Real coordinate(int anchor, int k, int64_t cell) const {
    const int axis = k % 2;
    const Real half = Real{sizes[anchor][axis]} / (k < 2 ? -2 : 2);
    if (!is_centred) {
      const int64_t stride = picture[axis] / cells[axis];  // rounded down, as in torchvision
      return static_cast<Real>(cell * stride) + half;
    }
    const Real centre = (static_cast<Real>(cell) + Real{0.5}) / cells_a_picture[axis];
    return (centre + half) * static_cast<Real>(picture[axis]);
  }
};

/// Of a level, whose map is input `level + 1`. It refuses a bad size of the picture.
template <class Real>
AnchorGrid<Real> anchor_grid_of(const AnchorsParams& params, Views inputs, std::size_t level);

NodePtr make_anchors(const std::string& op, const AnchorsParams& params, const std::string& label);
std::unique_ptr<Kernel> make_cuda_anchors(const AnchorsParams& params);

}  // namespace roikit
