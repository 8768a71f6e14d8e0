// PsRoiAlign: RoiAlign's geometry and reference, with channels for each bin.
#include "base/limits.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {
namespace {

NodePtr make(const PsRoiAlignParams& p, const std::string& label) {
  RoiAlignGeometry geometry =
      geometry_of(RoiAlignParams{p.out_h, p.out_w, p.scale, p.sampling_ratio});
  geometry.shape = position_sensitive(p.out_h, p.out_w);
  return make_pool_node(
      define_pool("PsRoiAlign", label, {geometry.shape, p.boxes, p.bad_index}, geometry));
}

PsRoiAlignParams from_torchvision(const Attributes& attributes) {
  const AttributeReader read(attributes, {"output_size", "spatial_scale", "sampling_ratio"});
  const auto [out_h, out_w] = read.size_pair("output_size", max_bins);
  return {out_h, out_w, read.positive("spatial_scale", 1),
          std::max(read.integer("sampling_ratio", INT32_MIN, max_samples, -1), 0)};
}

}  // namespace

NodePtr make_node(const PsRoiAlignParams& params) {
  return entry_point("PsRoiAlign", [&] { return make(params, {}); });
}

OperatorEntry ps_roi_align_entry() {
  return {"PsRoiAlign",
          {Dialect::torchvision},
          [](Dialect, const Attributes& attributes, const std::string& label) {
            return make(from_torchvision(attributes), label);
          }};
}

}  // namespace roikit
