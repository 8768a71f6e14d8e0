// RoiPool's reference.
#pragma once

#include "nodes/pooling/reference.hpp"
#include "nodes/pooling/roi_pool/geometry.hpp"

namespace roikit {

template <class Real>
struct Maximum {
  Real value = 0;
  int place = -1;
};

/// The first largest pixel of a bin, in row order.
template <class Real>
Maximum<Real> maximum_of(const RoiPoolGeometryOf<Real>& geometry, const OutputElement<Real>& e) {
  const Plane<Real> plane = e.plane(e.d);
  const Window rows = geometry.window(e.box, e.bin, axis_y),
               columns = geometry.window(e.box, e.bin, axis_x);
  if (length_of(rows) == 0 || length_of(columns) == 0) return {};
  const bool is_exact = geometry.method == RoiPoolParams::Method::max_exact;
  Maximum<Real> best{is_exact ? -INFINITY : std::numeric_limits<Real>::lowest()};
  for (int y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x) {
      if (const Real value = plane.at(y, x); value > best.value)
        best = {value, y * e.box.pixels[axis_x] + x};
    }
  }
  return best;
}

template <class Real>
Real reference_value(const RoiPoolGeometryOf<Real>& geometry, const OutputElement<Real>& e) {
  if (geometry.method != RoiPoolParams::Method::bilinear) return maximum_of(geometry, e).value;
  return e.plane(e.d).read(geometry.sample(e.box, e.bin, axis_y),
                           geometry.sample(e.box, e.bin, axis_x));
}

}  // namespace roikit
