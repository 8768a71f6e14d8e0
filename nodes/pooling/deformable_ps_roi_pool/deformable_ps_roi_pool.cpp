// DeformablePsRoiPool: its reference, its node and its schema.
#include "nodes/pooling/define.hpp"
#include "nodes/pooling/deformable_ps_roi_pool/geometry.hpp"

namespace roikit {

template <class Real>
Real reference_value(const DeformableGeometryOf<Real>& geometry, const OutputElement<Real>& e) {
  const Plane<Real> plane = e.plane_of_bin(geometry.shape);
  const auto ys = geometry.line(e.box, e.bin, axis_y), xs = geometry.line(e.box, e.bin, axis_x);
  double sum = 0;
  int inside = 0;
  for (int i = 0; i < geometry.samples[axis_y]; ++i) {
    for (int j = 0; j < geometry.samples[axis_x]; ++j) {
      const AxisSampleOf<Real> y = ys.sample(i), x = xs.sample(j);
      sum += plane.read(y, x);
      inside += y.inside && x.inside ? 1 : 0;
    }
  }
  return inside == 0 ? 0 : static_cast<Real>(sum / inside);
}

namespace {

using P = DeformablePsRoiPoolParams;

struct Fields {
  Field<P> out_channels{"out_channels", &P::out_channels, rule::whole(1, max_channels)};
  Field<P> out_size{"out_size", &P::out_size, pool_field::bins()};
  Field<P> scale = pool_field::scale<P>();
  Field<P> samples_y{"samples_y", &P::samples_y, rule::whole(1, max_samples)};
  Field<P> samples_x{"samples_x", &P::samples_x, rule::whole(1, max_samples)};
  Field<P> parts{"parts", &P::parts, pool_field::bins()};
  Field<P> offset_scale{"offset_scale", &P::offset_scale, rule::finite()};
};

template <class Real>
DeformableGeometryOf<Real> geometry_of(const P& p) {
  PoolShape shape = position_sensitive(p.out_size, p.out_size);
  shape.bins_apart = true;
  return {.shape = shape,
          .scale = static_cast<Real>(p.scale),
          .samples = {p.samples_y, p.samples_x},
          .parts = p.parts,
          .offset_scale = static_cast<Real>(p.offset_scale)};
}

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.out_channels, f.out_size, f.scale, f.samples_y, f.samples_x, f.parts,
               f.offset_scale);
  const DeformableGeometry geometry = geometry_of<float>(p);
  const PoolSignature signature{.shape = geometry.shape,
                                .boxes = p.boxes,
                                .bad_index = p.bad_index,
                                .depth = p.out_channels,
                                .parts = p.parts};
  PoolDefinition definition =
      define_pool("DeformablePsRoiPool", label, signature, geometry, geometry_of<double>(p));
  definition.votes = p.vote;
  return make_pool_node(std::move(definition));
}

}  // namespace

NodePtr make_node(const DeformablePsRoiPoolParams& params) {
  return entry_point("DeformablePsRoiPool", [&] { return make(params, "DeformablePsRoiPool"); });
}

[[gnu::cold]] OperatorSchema deformable_ps_roi_pool_schema() {
  const Fields f;
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"DeformablePSROIPooling"},
      .fixed = {.bad_index = BadIndex::minus_one_ends_list},
      .attributes =
          {{"output_dim", f.out_channels, {.example = 21}},
           {"group_size", f.out_size, {.fallback = 1, .example = 7, .common = common::square()}},
           {"spatial_scale", f.scale, {.example = 0.0625}},
           {"mode", only_checked<P>(rule::word({"bilinear_deformable"})), {.optional = true}},
           {"spatial_bins_y", f.samples_y, {.fallback = 1, .example = 4}},
           {"spatial_bins_x", f.samples_x, {.fallback = 1, .example = 4}},
           {"part_size", f.parts, {.fallback = 1}},
           {"trans_std", f.offset_scale, {.fallback = 1}},
           pool_field::vote<P>()},
      .ignored = {"no_trans", "pooled_height", "pooled_width"},
      .make = make};
  return {.name = "DeformablePsRoiPool",
          .dialects = {openvino},
          .example = {Dialect::openvino, {.map = {1, 1029, 38, 50}, .boxes = 300}}};
}

}  // namespace roikit
