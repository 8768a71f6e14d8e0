// DeformablePsRoiPool: its reference, its node and its dialect.
#include "base/limits.hpp"
#include "nodes/pooling/deformable_ps_roi_pool/geometry.hpp"
#include "nodes/pooling/node.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

float reference_value(const DeformableGeometry& geometry, const OutputElement& e) {
  const Plane plane = e.plane_of_bin(geometry.shape);
  const auto ys = geometry.line(e.box, e.bin, axis_y), xs = geometry.line(e.box, e.bin, axis_x);
  double sum = 0;
  int inside = 0;
  for (int i = 0; i < geometry.samples[axis_y]; ++i) {
    for (int j = 0; j < geometry.samples[axis_x]; ++j) {
      const AxisSample y = ys.sample(i), x = xs.sample(j);
      sum += plane.read(y, x);
      inside += y.inside && x.inside ? 1 : 0;
    }
  }
  return inside == 0 ? 0 : static_cast<float>(sum / inside);
}

namespace {

NodePtr make(const DeformablePsRoiPoolParams& p, const std::string& label) {
  check_range("out_channels", p.out_channels, 1, max_channels);
  check_range("out_size", p.out_size, 1, max_bins);
  check_positive("scale", p.scale);
  check_range("samples_y", p.samples_y, 1, max_samples);
  check_range("samples_x", p.samples_x, 1, max_samples);
  check_range("parts", p.parts, 1, max_bins);
  check_finite("offset_scale", p.offset_scale);
  PoolShape shape = position_sensitive(p.out_size, p.out_size);
  shape.bins_apart = true;
  return make_pool_node(define_pool(
      "DeformablePsRoiPool", label, {shape, p.boxes, p.bad_index, p.out_channels, p.parts},
      DeformableGeometry{shape, p.scale, {p.samples_y, p.samples_x}, p.parts, p.offset_scale}));
}

DeformablePsRoiPoolParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(attributes,
                             {"output_dim", "spatial_scale", "mode", "group_size", "part_size",
                              "spatial_bins_y", "spatial_bins_x", "trans_std"});
  read.choice<bool>("mode", {{"bilinear_deformable", true}}, "bilinear_deformable");
  return {.out_channels = read.integer("output_dim", 1, max_channels),
          .out_size = read.integer("group_size", 1, max_bins, 1),
          .scale = read.positive("spatial_scale"),
          .samples_y = read.integer("spatial_bins_y", 1, max_samples, 1),
          .samples_x = read.integer("spatial_bins_x", 1, max_samples, 1),
          .parts = read.integer("part_size", 1, max_bins, 1),
          .offset_scale = read.finite("trans_std", 1),
          .bad_index = BadIndex::minus_one_ends_list};
}

}  // namespace

NodePtr make_node(const DeformablePsRoiPoolParams& params) {
  return entry_point("DeformablePsRoiPool", [&] { return make(params, {}); });
}

OperatorEntry deformable_ps_roi_pool_entry() {
  return {"DeformablePsRoiPool",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) {
            return make(from_openvino(attributes), label);
          }};
}

}  // namespace roikit
