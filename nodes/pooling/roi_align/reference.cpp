// RoiAlign in plain loops.
#include <algorithm>
#include <limits>

#include "nodes/pooling/roi_align/roi_align.hpp"

namespace roikit {

float reference_value(const RoiAlignGeometry& geometry, const OutputElement& element) {
  const PoolShape& shape = geometry.shape;
  const BinSamples ys = geometry.samples(element.box, element.bin, axis_y);
  const BinSamples xs = geometry.samples(element.box, element.bin, axis_x);
  if (ys.count <= 0 || xs.count <= 0) return 0;
  const Plane plane =
      shape.grouping == Grouping::per_bin ? element.plane_of_bin(shape) : element.plane(element.d);

  double sum = 0;
  float largest_corner = -std::numeric_limits<float>::infinity(), largest_sample = 0;
  int64_t inside = 0;
  const Window rows = samples_near_map(ys), columns = samples_near_map(xs);
  for (int i = rows.low; i < rows.high; ++i) {
    const AxisSample y = sample_of(ys, i);
    for (int j = columns.low; j < columns.high; ++j) {
      const AxisSample x = sample_of(xs, j);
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
    return inside < samples ? std::max(largest_corner, 0.F) : largest_corner;
  }
  return static_cast<float>(sum / static_cast<double>(samples));
}

}  // namespace roikit
