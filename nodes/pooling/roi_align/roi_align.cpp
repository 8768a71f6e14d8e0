// RoiAlign: its node and its schema.
#include "nodes/pooling/roi_align/roi_align.hpp"
#include "nodes/pooling/roi_align/planner.hpp"

#include "nodes/pooling/define.hpp"

namespace roikit {
namespace {

using P = RoiAlignParams;
using Alignment = P::Alignment;
using Mode = P::Mode;

struct Fields {
  Field<P> out_h = pool_field::out_h<P>(), out_w = pool_field::out_w<P>();
  Field<P> scale = pool_field::scale<P>(), ratio = pool_field::sampling_ratio<P>();
  Field<P> alignment{"alignment", &P::alignment, rule::up_to(Alignment::centred)};
  Field<P> mode{"mode", &P::mode, rule::up_to(Mode::max_sample)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.out_h, f.out_w, f.scale, f.ratio, f.alignment, f.mode);
  const RoiAlignGeometry geometry = geometry_of<float>(p);
  PoolDefinition definition = define_pool<RoiAlignGeometryOf, RoiAlignPlanner>(
      "RoiAlign", label, {geometry.shape, p.boxes, p.bad_index}, geometry, geometry_of<double>(p));
  constexpr std::string_view source =
#include "embedded/nodes/pooling/roi_align/samples.h"
  // Its geometry comes first.
#include "embedded/nodes/pooling/roi_align/pool_bin.cl"
      ;
  add_opencl(definition, source, geometry.rule);
  add_backward<is_built::RoiAlignBackward>(definition, geometry);
  if (p.mode != Mode::average) definition.why_no_backward = "mode is max";
  return make_pool_node(std::move(definition));
}

// TensorRT keeps ONNX's names, but numbers the modes.
std::vector<AttributeOf<P>> onnx_attributes(const Fields& f, const AttributeOf<P>& mode,
                                            const AttributeOf<P>& transform) {
  return {{"output_height", f.out_h, {.fallback = 1, .example = 7, .common = common::height()}},
          {"output_width", f.out_w, {.fallback = 1, .example = 7, .common = common::width()}},
          {"spatial_scale", f.scale, {.fallback = 1, .example = 0.25}},
          {"sampling_ratio",
           f.ratio,
           {.fallback = 0, .example = 2, .common = common::sampling_ratio()}},
          mode,
          transform};
}

DialectSchema onnx(const Fields& f) {
  const AttributeOf<P> mode{"mode",
                            choice(&P::mode, {{"avg", Mode::average}, {"max", Mode::max_corner}}),
                            {.fallback = "avg"}};
  const AttributeOf<P> transform{
      "coordinate_transformation_mode",
      choice(&P::alignment,
             {{"half_pixel", Alignment::shifted}, {"output_half_pixel", Alignment::plain}}),
      {.fallback = "half_pixel", .common = common::aligned("output_half_pixel", "half_pixel")}};
  return DialectOf<P>{
      .dialect = Dialect::onnx, .attributes = onnx_attributes(f, mode, transform), .make = make};
}

DialectSchema tensorrt(const Fields& f) {
  const AttributeOf<P> mode{
      "mode", choice(&P::mode, {{"0", Mode::max_corner}, {"1", Mode::average}}), {.fallback = 1}};
  const AttributeOf<P> transform{
      "coordinate_transformation_mode",
      choice(&P::alignment, {{"0", Alignment::plain}, {"1", Alignment::shifted}}),
      {.fallback = 1, .common = common::aligned(0, 1)}};
  return DialectOf<P>{.dialect = Dialect::tensorrt,
                      .operator_names = {"ROIAlign_TRT"},
                      .fixed = {.divide_first = true},
                      .attributes = onnx_attributes(f, mode, transform),
                      .ignored = {"plugin_version", "plugin_namespace"},
                      .make = make};
}

DialectSchema openvino(const Fields& f) {
  return DialectOf<P>{
      .dialect = Dialect::openvino,
      .operator_names = {"ROIAlign"},
      .fixed = {.divide_first = true, .bad_index = BadIndex::minus_one_ends_list},
      .attributes = {{"pooled_h", f.out_h, {.example = 7, .common = common::height()}},
                     {"pooled_w", f.out_w, {.example = 7, .common = common::width()}},
                     {"spatial_scale", f.scale, {.example = 0.25}},
                     {"sampling_ratio",
                      f.ratio,
                      {.example = 2, .common = common::sampling_ratio()}},
                     {"aligned_mode",
                      choice(&P::alignment, {{"asymmetric", Alignment::plain},
                                             {"half_pixel_for_nn", Alignment::shifted},
                                             {"half_pixel", Alignment::centred}}),
                      {.fallback = "asymmetric",
                       .common = common::aligned("asymmetric", "half_pixel_for_nn")}},
                     {"mode",
                      choice(&P::mode, {{"avg", Mode::average}, {"max", Mode::max_sample}}),
                      {.example = "avg", .common = {.fallback = "avg"}}}},
      .make = make};
}

DialectSchema torchvision(const Fields& f) {
  const Field<P> aligned{rule::flag(), [](P& p, Numbers flag) {
                           p.alignment = flag[0] == 0 ? Alignment::plain : Alignment::shifted;
                         }};
  return DialectOf<P>{.dialect = Dialect::torchvision,
                      .operator_names = {"roi_align", "RoIAlign"},
                      .fixed = {.boxes = BoxFormat::index_first},
                      .attributes = {{"output_size", pool_field::out_size<P>(), {.example = 7}},
                                     {"spatial_scale", f.scale, {.fallback = 1, .example = 0.25}},
                                     {"sampling_ratio",
                                      pool_field::signed_sampling_ratio<P>(),
                                      {.fallback = -1, .example = 2}},
                                     {"aligned", aligned, {.fallback = false}}},
                      .make = make};
}

}  // namespace

NodePtr make_node(const RoiAlignParams& params) {
  return entry_point("RoiAlign", [&] { return make(params, "RoiAlign"); });
}

[[gnu::cold]] OperatorSchema roi_align_schema() {
  const Fields f;
  return {.name = "RoiAlign",
          .dialects = {onnx(f), openvino(f), torchvision(f), tensorrt(f)},
          .example = {Dialect::torchvision, {.map = {1, 256, 200, 304}, .boxes = 1000}}};
}

[[gnu::cold]] OperatorSchema roi_align_backward_schema() {
  return backward_of(roi_align_schema(), "RoiAlignBackward");
}

}  // namespace roikit
