// RoiAlignRotated: its reference, its node and its schema.
#include <numbers>

#include "nodes/pooling/define.hpp"
#include "nodes/pooling/roi_align_rotated/planner.hpp"

namespace roikit {

template <class Real>
Real reference_value(const RotatedGeometryOf<Real>& geometry, const OutputElement<Real>& e) {
  double sum = 0;
  geometry.for_samples(geometry.frame(e.box), e.bin.at[axis_x],
                       [&](const auto& y, const auto& x, Real share) {
                         sum += double{e.plane(e.d).read(y, x)} * share;
                       });
  return static_cast<Real>(sum);
}

template <class Real>
void reference_spread(const RotatedGeometryOf<Real>& geometry, const BoxOf<Real>& box,
                      const Bin& bin, const Spread& to) {
  geometry.for_samples(geometry.frame(box), bin.at[axis_x],
                       [&](const auto& y, const auto& x, Real share) {
                         spread_sample(y, x, box.pixels[axis_x], share, to);
                       });
}

namespace {

using P = RoiAlignRotatedParams;

// All the taps of one box are held at once.
constexpr int most_bins = 1 << 14, most_samples = 1 << 20;

template <class Real>
RotatedGeometryOf<Real> geometry_of(const P& p) {
  return {.shape = {.bins = {1, p.out_h * p.out_w}},
          .scale = static_cast<Real>(p.scale),
          .bins = {p.out_h, p.out_w},
          .sampling_ratio = p.sampling_ratio,
          .shifted = p.shifted,
          .radians_a_unit = (p.degrees ? std::numbers::pi / 180 : 1) * (p.clockwise ? -1 : 1)};
}

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, pool_field::out_h<P>(), pool_field::out_w<P>(), pool_field::scale<P>(),
               pool_field::sampling_ratio<P>());
  const int bins = p.out_h * p.out_w;
  if (bins > most_bins || int64_t{bins} * p.sampling_ratio * p.sampling_ratio > most_samples) {
    fail(
        "the output is {} by {}, with sampling_ratio {}; the limits are {} bins and {} samples a "
        "box",
        p.out_h, p.out_w, p.sampling_ratio, most_bins, most_samples);
  }
  const RotatedGeometry geometry = geometry_of<float>(p);
  const PoolSignature signature{
      .shape = geometry.shape,
      .boxes = p.index_first ? BoxFormat::index_first : BoxFormat::separate_indices,
      .bad_index = BadIndex::refuse,
      .rotated_rows = p.out_h};
  PoolDefinition definition = define_pool<RotatedGeometryOf, RotatedPlanner>(
      "RoiAlignRotated", label, signature, geometry, geometry_of<double>(p));
  add_backward<is_built::RoiAlignRotatedBackward>(definition, geometry);
  return make_pool_node(std::move(definition));
}

}  // namespace

NodePtr make_node(const RoiAlignRotatedParams& params) {
  return entry_point("RoiAlignRotated", [&] { return make(params, "RoiAlignRotated"); });
}

[[gnu::cold]] OperatorSchema roi_align_rotated_schema() {
  const AttributeOf<P> scale{"spatial_scale", pool_field::scale<P>(), {.example = 0.25}};
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"ROIAlignRotated"},
      .fixed = {.index_first = false},
      .attributes =
          {{"pooled_h", pool_field::out_h<P>(), {.example = 7, .common = common::height()}},
           {"pooled_w", pool_field::out_w<P>(), {.example = 7, .common = common::width()}},
           scale,
           {"sampling_ratio",
            pool_field::sampling_ratio<P>(),
            {.example = 2, .common = common::sampling_ratio()}},
           {"clockwise_mode", &P::clockwise, {.fallback = false}}},
      .make = make};
  const DialectOf<P> mmcv{
      .dialect = Dialect::mmcv,
      .operator_names = {"roi_align_rotated", "RoIAlignRotated"},
      .attributes = {{"output_size",
                      pool_field::out_size<P>(),
                      {.example = 7, .spellings = {"out_size"}}},
                     scale,
                     {"sampling_ratio",
                      pool_field::signed_sampling_ratio<P>(),
                      {.fallback = 0, .example = 2, .spellings = {"sample_num"}}},
                     {"aligned", &P::shifted, {.fallback = true}},
                     {"clockwise", &P::clockwise, {.fallback = false}}},
      .make = make};
  const DialectOf<P> detectron2{
      .dialect = Dialect::detectron2,
      .operator_names = {"ROIAlignRotated"},
      .fixed = {.degrees = true},
      .attributes = {{"output_size", pool_field::out_size<P>(), {.example = 7}},
                     scale,
                     {"sampling_ratio", pool_field::signed_sampling_ratio<P>(), {.example = 2}}},
      .make = make};
  return {.name = "RoiAlignRotated",
          .dialects = {openvino, mmcv, detectron2},
          .example = {Dialect::mmcv, {.map = {1, 256, 200, 304}, .boxes = 1000}}};
}

[[gnu::cold]] OperatorSchema roi_align_rotated_backward_schema() {
  return backward_of(roi_align_rotated_schema(), "RoiAlignRotatedBackward");
}

}  // namespace roikit
