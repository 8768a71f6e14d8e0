// PsRoiAlign: RoiAlign's geometry and reference, with channels for each bin.
#include "nodes/pooling/define.hpp"
#include "nodes/pooling/roi_align/planner.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"

namespace roikit {
namespace {

using P = PsRoiAlignParams;

template <class Real>
RoiAlignGeometryOf<Real> geometry_for(const P& p) {
  auto geometry = geometry_of<Real>(
      {.out_h = p.out_h, .out_w = p.out_w, .scale = p.scale, .sampling_ratio = p.sampling_ratio});
  geometry.shape = position_sensitive(p.out_h, p.out_w);
  return geometry;
}

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, pool_field::out_h<P>(), pool_field::out_w<P>(), pool_field::scale<P>(),
               pool_field::sampling_ratio<P>());
  const RoiAlignGeometry geometry = geometry_for<float>(p);
  PoolDefinition definition = define_pool<RoiAlignGeometryOf, RoiAlignPlanner>(
      "PsRoiAlign", label, {geometry.shape, p.boxes, p.bad_index}, geometry,
      geometry_for<double>(p));
  definition.votes = p.vote;
  add_backward<is_built::PsRoiAlignBackward>(definition, geometry);
  return make_pool_node(std::move(definition));
}

}  // namespace

NodePtr make_node(const PsRoiAlignParams& params) {
  return entry_point("PsRoiAlign", [&] { return make(params, "PsRoiAlign"); });
}

[[gnu::cold]] OperatorSchema ps_roi_align_schema() {
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .operator_names = {"ps_roi_align", "PSRoIAlign"},
      .attributes = {{"output_size", pool_field::out_size<P>(), {.example = 7}},
                     {"spatial_scale", pool_field::scale<P>(), {.fallback = 1, .example = 0.25}},
                     {"sampling_ratio",
                      pool_field::signed_sampling_ratio<P>(),
                      {.fallback = -1, .example = 2}},
                     pool_field::vote<P>()},
      .make = make};
  return {.name = "PsRoiAlign",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.map = {1, 1029, 38, 50}, .boxes = 300}}};
}

[[gnu::cold]] OperatorSchema ps_roi_align_backward_schema() {
  return backward_of(ps_roi_align_schema(), "PsRoiAlignBackward");
}

}  // namespace roikit
