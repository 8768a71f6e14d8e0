// PsRoiPool: its reference, its node and its dialects.
#include "base/limits.hpp"
#include "nodes/pooling/node.hpp"
#include "nodes/pooling/ps_roi_pool/geometry.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

using Mode = PsRoiPoolParams::Mode;

float reference_value(const PsRoiPoolGeometry& geometry, const OutputElement& e) {
  const PoolShape& shape = geometry.shape;
  double sum = 0;
  if (geometry.mode == Mode::bilinear) {
    for (int y = 0; y < shape.groups[axis_y]; ++y) {
      for (int x = 0; x < shape.groups[axis_x]; ++x) {
        const Plane plane = e.plane((y * shape.groups[axis_x] + x) * e.problem.depth + e.d);
        sum += plane.read(geometry.sample(e.box, e.bin, axis_y, y),
                          geometry.sample(e.box, e.bin, axis_x, x));
      }
    }
    return static_cast<float>(sum / shape.group_count());
  }
  const Window rows = geometry.window(e.box, e.bin, axis_y),
               columns = geometry.window(e.box, e.bin, axis_x);
  if (length_of(rows) == 0 || length_of(columns) == 0) return 0;
  const Plane plane = e.plane_of_bin(shape);
  for (int y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x) sum += plane.at(y, x);
  }
  return static_cast<float>(sum / length_of(rows) / length_of(columns));
}

namespace {

NodePtr make(const PsRoiPoolParams& p, const std::string& label) {
  check_pooling(p.out_h, p.out_w, p.scale);
  check_enum("mode", p.mode, Mode::bilinear);
  check_range("out_channels", p.out_channels, 0, max_channels);
  check_range("cells_y", p.cells_y, 1, max_samples);
  check_range("cells_x", p.cells_x, 1, max_samples);
  const PoolShape shape = p.mode == Mode::bilinear ? PoolShape{{p.out_h, p.out_w},
                                                               jit::Reduce::sum,
                                                               Grouping::per_cell,
                                                               {p.cells_y, p.cells_x}}
                                                   : position_sensitive(p.out_h, p.out_w);
  return make_pool_node(define_pool("PsRoiPool", label,
                                    {shape, p.boxes, p.bad_index, p.out_channels},
                                    PsRoiPoolGeometry{shape, p.scale, p.mode}));
}

PsRoiPoolParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(attributes, {"output_dim", "group_size", "spatial_scale", "mode",
                                          "spatial_bins_y", "spatial_bins_x"});
  const int size = read.integer("group_size", 1, max_bins, 1);
  const auto mode = read.choice<Mode>(
      "mode", {{"average", Mode::average_round_first}, {"bilinear", Mode::bilinear}}, "average");
  // Models that average often store 0 for the cells, which that mode ignores.
  const auto cells = [&](std::string_view name) {
    return std::max(read.integer(name, mode == Mode::bilinear ? 1 : 0, max_samples, 1), 1);
  };
  return {.out_h = size,
          .out_w = size,
          .scale = read.positive("spatial_scale"),
          .mode = mode,
          .out_channels = read.integer("output_dim", 1, max_channels),
          .cells_y = cells("spatial_bins_y"),
          .cells_x = cells("spatial_bins_x"),
          .bad_index = BadIndex::minus_one_ends_list};
}

PsRoiPoolParams from_torchvision(const Attributes& attributes) {
  const AttributeReader read(attributes, {"output_size", "spatial_scale"});
  const auto [out_h, out_w] = read.size_pair("output_size", max_bins);
  return {out_h, out_w, read.positive("spatial_scale", 1)};
}

}  // namespace

NodePtr make_node(const PsRoiPoolParams& params) {
  return entry_point("PsRoiPool", [&] { return make(params, {}); });
}

OperatorEntry ps_roi_pool_entry() {
  return {"PsRoiPool",
          {Dialect::openvino, Dialect::torchvision},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) {
            return make(dialect == Dialect::openvino ? from_openvino(attributes)
                                                     : from_torchvision(attributes),
                        label);
          }};
}

}  // namespace roikit
