// ScaleCoordinates' formula, for the CPU and the GPU.
#pragma once

#include "nodes/masks/plane.hpp"
#include "nodes/masks/rows.hpp"
#include "roikit/masks.hpp"

namespace roikit::masks {

struct CoordinatesJob {
  using Row = ScaleCoordinatesParams::Row;

  Row row;
  bool is_stretched;
  Rows rows;
  int64_t columns;
  Size picture;
  Window content;  ///< Where the picture lies in the network's input.
  Reals given;

  template <class Real>
  ROIKIT_HOST_DEVICE Real scaled(Real value, int64_t column) const {
    const int64_t axis = column % (row == Row::points_with_score ? 3 : 2);
    if (axis == 2) return value;
    const Range within = axis == 0 ? content.x : content.y;
    const int side = axis == 0 ? picture.width : picture.height;
    if (is_stretched) return value * (static_cast<Real>(side) / static_cast<Real>(within.size()));
    const bool is_size = row == Row::centre_and_size && column >= 2;
    value = (value - static_cast<Real>(is_size ? 0 : within.first)) /
            static_cast<Real>(static_cast<double>(within.size()) / side);
    // In this order a NaN stays.
    return row == Row::centre_and_size ? value
                                       : greater(Real{0}, lesser(static_cast<Real>(side), value));
  }

  template <class Real>
  ROIKIT_HOST_DEVICE Real result(int64_t index) const {
    return rows.is_valid(index / columns) ? scaled(given.as<Real>(index), index % columns) : 0;
  }
};

CoordinatesJob coordinates_job(const ScaleCoordinatesParams& params, Views inputs);
std::unique_ptr<Kernel> make_cuda_coordinates(const ScaleCoordinatesParams& params,
                                              const std::string& label);

}  // namespace roikit::masks
