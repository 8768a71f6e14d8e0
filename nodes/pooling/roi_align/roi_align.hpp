// RoiAlign's geometry and reference, which PsRoiAlign and MultiLevelRoiAlign have too.
#pragma once

#include <algorithm>

#include "nodes/pooling/reference.hpp"
#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

template <class Real>
RoiAlignGeometryOf<Real> geometry_of(const RoiAlignParams& p) {
  using Alignment = RoiAlignParams::Alignment;
  constexpr std::array by_mode{jit::Reduce::sum, jit::Reduce::weighted_max,
                               jit::Reduce::sample_max};
  const bool plain = p.alignment == Alignment::plain;
  const auto scale = static_cast<Real>(p.scale);
  return {
      .shape = {.bins = {p.out_h, p.out_w}, .reduce = by_mode.at(static_cast<std::size_t>(p.mode))},
      .scale = scale,
      .rule = {.before = p.alignment == Alignment::centred ? 0.5F : 0,
               .scale = scale,
               .after = plain ? 0 : -0.5F,
               .at_least_one_pixel = plain ? 1 : 0,
               .sampling_ratio = p.sampling_ratio,
               .divide_first = p.divide_first ? 1 : 0}};
}

/// In plain loops.
template <class Real>
Real reference_value(const RoiAlignGeometryOf<Real>& geometry, const OutputElement<Real>& element) {
  const PoolShape& shape = geometry.shape;
  const BinSamplesOf<Real> ys = geometry.samples(element.box, element.bin, axis_y);
  const BinSamplesOf<Real> xs = geometry.samples(element.box, element.bin, axis_x);
  if (ys.count <= 0 || xs.count <= 0) return 0;
  const Plane<Real> plane =
      shape.grouping == Grouping::per_bin ? element.plane_of_bin(shape) : element.plane(element.d);

  double sum = 0;
  Real largest_corner = -std::numeric_limits<Real>::infinity(), largest_sample = 0;
  int64_t inside = 0;
  const Window rows = samples_near_map(ys), columns = samples_near_map(xs);
  for (int i = rows.low; i < rows.high; ++i) {
    const AxisSampleOf<Real> y = sample_of(ys, i);
    for (int j = columns.low; j < columns.high; ++j) {
      const AxisSampleOf<Real> x = sample_of(xs, j);
      if (!y.inside || !x.inside) continue;
      const auto [a, b, c, d] = plane.corners(y, x);
      sum += a + b + c + d;
      largest_sample = std::max(largest_sample, a + b + c + d);
      largest_corner = std::max({largest_corner, a, b, c, d});
      ++inside;
    }
  }

  const int64_t samples = int64_t{ys.count} * xs.count;
  // OpenVINO's maximum starts from 0.
  if (shape.reduce == jit::Reduce::sample_max) return largest_sample;
  // ONNX takes the largest of the four weighted corners, not their sum.
  if (shape.reduce == jit::Reduce::weighted_max) {
    return inside < samples ? std::max(largest_corner, Real(0)) : largest_corner;
  }
  return static_cast<Real>(sum / static_cast<double>(samples));
}

template <class Real>
void reference_spread(const RoiAlignGeometryOf<Real>& geometry, const BoxOf<Real>& box,
                      const Bin& bin, const Spread& to) {
  const BinSamplesOf<Real> ys = geometry.samples(box, bin, axis_y);
  const BinSamplesOf<Real> xs = geometry.samples(box, bin, axis_x);
  if (ys.count <= 0 || xs.count <= 0) return;
  const Window rows = samples_near_map(ys), columns = samples_near_map(xs);
  for (int i = rows.low; i < rows.high; ++i) {
    for (int j = columns.low; j < columns.high; ++j)
      spread_sample(sample_of(ys, i), sample_of(xs, j), xs.pixels, 1.0 / ys.count / xs.count, to);
  }
}

}  // namespace roikit
