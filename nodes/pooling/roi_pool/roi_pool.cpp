// RoiPool: its reference, its node and its dialects.
#include <cfloat>

#include "base/limits.hpp"
#include "nodes/pooling/node.hpp"
#include "nodes/pooling/roi_pool/geometry.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

using Method = RoiPoolParams::Method;

float reference_value(const RoiPoolGeometry& geometry, const OutputElement& e) {
  const Plane plane = e.plane(e.d);
  if (geometry.method == Method::bilinear) {
    return plane.read(geometry.sample(e.box, e.bin, axis_y), geometry.sample(e.box, e.bin, axis_x));
  }
  const Window rows = geometry.window(e.box, e.bin, axis_y),
               columns = geometry.window(e.box, e.bin, axis_x);
  if (length_of(rows) == 0 || length_of(columns) == 0) return 0;
  float largest = geometry.shape.lowest;
  for (int y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x) largest = std::max(largest, plane.at(y, x));
  }
  return largest;
}

namespace {

NodePtr make(const RoiPoolParams& p, const std::string& label) {
  check_pooling(p.out_h, p.out_w, p.scale);
  check_enum("method", p.method, Method::bilinear);
  const bool bilinear = p.method == Method::bilinear;
  // OpenVINO starts from a bin's first pixel, and the other engines from the lowest finite number.
  const PoolShape shape{.bins = {p.out_h, p.out_w},
                        .reduce = bilinear ? jit::Reduce::sum : jit::Reduce::max,
                        .lowest = p.method == Method::max ? -FLT_MAX : -INFINITY};
  const RoiPoolGeometry geometry{shape, bilinear ? 1 : p.scale, p.method};
  PoolDefinition definition =
      define_pool("RoiPool", label, {geometry.shape, p.boxes, p.bad_index}, geometry);
  constexpr std::string_view source =
#include "embedded/nodes/pooling/roi_pool/bins.h"

#include "embedded/nodes/pooling/roi_pool/pool_bin.cl"
      ;
  add_opencl(definition, source, p.method == Method::max_exact ? 1 : 0);
  return make_pool_node(std::move(definition));
}

RoiPoolParams translate(Dialect dialect, const Attributes& attributes) {
  if (dialect == Dialect::openvino) {
    const AttributeReader read(attributes, {"pooled_h", "pooled_w", "spatial_scale", "method"});
    return {.out_h = read.integer("pooled_h", 1, max_bins),
            .out_w = read.integer("pooled_w", 1, max_bins),
            .scale = read.positive("spatial_scale"),
            .method = read.choice<Method>(
                "method", {{"max", Method::max_exact}, {"bilinear", Method::bilinear}}, "max"),
            .bad_index = BadIndex::minus_one_ends_list};
  }
  if (dialect == Dialect::mnn) {
    const AttributeReader read(attributes, {"pooledHeight", "pooledWidth", "spatialScale"});
    return {.out_h = read.integer("pooledHeight", 1, max_bins),
            .out_w = read.integer("pooledWidth", 1, max_bins),
            .scale = read.positive("spatialScale"),
            .boxes = BoxFormat::index_first_4d,
            .bad_index = BadIndex::zero_row};
  }
  const std::string_view size = dialect == Dialect::onnx ? "pooled_shape" : "output_size";
  const AttributeReader read(attributes, {size, "spatial_scale"});
  const auto [out_h, out_w] = read.size_pair(size, max_bins);
  return {out_h, out_w, read.positive("spatial_scale", 1)};
}

}  // namespace

NodePtr make_node(const RoiPoolParams& params) {
  return entry_point("RoiPool", [&] { return make(params, {}); });
}

OperatorEntry roi_pool_entry() {
  return {"RoiPool",
          {Dialect::torchvision, Dialect::onnx, Dialect::openvino, Dialect::mnn},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) {
            return make(translate(dialect, attributes), label);
          }};
}

}  // namespace roikit
