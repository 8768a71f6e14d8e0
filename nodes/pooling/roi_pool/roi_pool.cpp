// RoiPool: its node and its schema.
#include <cfloat>

#include "nodes/pooling/define.hpp"
#include "nodes/pooling/roi_pool/argmax.hpp"
#include "nodes/pooling/roi_pool/reference.hpp"

namespace roikit {
namespace {

using P = RoiPoolParams;
using Method = P::Method;

struct Fields {
  Field<P> out_h = pool_field::out_h<P>(), out_w = pool_field::out_w<P>();
  Field<P> out_size = pool_field::out_size<P>(), scale = pool_field::scale<P>();
  Field<P> method{"method", &P::method, rule::up_to(Method::max_summed)};
};

template <class Real>
RoiPoolGeometryOf<Real> geometry_of(const P& p) {
  const bool bilinear = p.method == Method::bilinear;
  // OpenVINO starts from a bin's first pixel, and the other engines from the lowest finite number.
  const PoolShape shape{.bins = {p.out_h, p.out_w},
                        .reduce = bilinear ? jit::Reduce::sum : jit::Reduce::max,
                        .lowest = p.method == Method::max_exact || bilinear ? -INFINITY : -FLT_MAX,
                        .is_window = !bilinear};
  return {shape, bilinear ? 1 : static_cast<Real>(p.scale), p.method};
}

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.out_h, f.out_w, f.scale, f.method);
  const RoiPoolGeometry geometry = geometry_of<float>(p);
  PoolDefinition definition = define_pool("RoiPool", label, {geometry.shape, p.boxes, p.bad_index},
                                          geometry, geometry_of<double>(p));
  definition.takes_fractions = p.method == Method::bilinear;
  constexpr std::string_view source =
#include "embedded/nodes/pooling/roi_pool/bins.h"
#include "embedded/nodes/pooling/roi_pool/pool_bin.cl"
      ;
  add_opencl(definition, source, geometry.edges());
  if (p.method == Method::bilinear) {
    definition.why_no_backward = "method is bilinear";
    return make_pool_node(std::move(definition));
  }
  const ArgmaxDefinition argmax{definition.signature, geometry, geometry_of<double>(p), label};
  definition.with_argmax = [argmax](Isa isa, const PrimitiveDesc& desc) {
    return make_cpu_argmax(argmax, isa, desc);
  };
  definition.with_argmax_on_cuda = ROIKIT_IF_CUDA(make_cuda_argmax(argmax));
  add_backward<is_built::RoiPoolBackward>(definition, geometry);
  return make_pool_node(std::move(definition));
}

// A file may give the size as a pair, or side by side. Where it has both, the sides win.
DialectSchema openvino(const Fields& f) {
  const auto make_if_sized = [](const P& p, const std::string& label) {
    if (p.out_h == 0 || p.out_w == 0)
      fail("attribute {} is missing; it is required", p.out_h == 0 ? "pooled_h" : "pooled_w");
    return make(p, label);
  };
  return DialectOf<P>{
      .dialect = Dialect::openvino,
      .operator_names = {"ROIPooling"},
      .fixed = {.out_h = 0, .out_w = 0, .bad_index = BadIndex::minus_one_ends_list},
      .attributes =
          {{"output_size", f.out_size, {.optional = true}},
           {"output_roi", f.out_size, {.optional = true}},
           {"pooled_h", f.out_h, {.optional = true, .example = 7, .common = common::height()}},
           {"pooled_w", f.out_w, {.optional = true, .example = 7, .common = common::width()}},
           {"spatial_scale", f.scale, {.example = 0.0625}},
           {"method",
            choice(&P::method, {{"max", Method::max_exact}, {"bilinear", Method::bilinear}}),
            {.fallback = "max"}}},
      .make = make_if_sized};
}

// MNN's RoiParameters serve its ROIAlign too, and with `outputGrad` its backward pass.
DialectSchema mnn(const Fields& f) {
  return DialectOf<P>{
      .dialect = Dialect::mnn,
      .operator_names = {"ROIPooling"},
      .fixed = {.boxes = BoxFormat::index_first_4d, .bad_index = BadIndex::zero_row},
      .attributes = {{"pooledHeight", f.out_h, {.example = 7, .common = common::height()}},
                     {"pooledWidth", f.out_w, {.example = 7, .common = common::width()}},
                     {"spatialScale", f.scale, {.example = 0.0625, .common = common::scale()}},
                     {"outputGrad", only_checked<P>(rule::finite(0, 0)), {.fallback = false}}},
      .ignored = {"samplingRatio", "aligned", "poolType"},
      .make = make};
}

DialectSchema opencv(const Fields& f) {
  return DialectOf<P>{
      .dialect = Dialect::opencv,
      .operator_names = {"ROIPooling"},
      .fixed = {.method = Method::max_summed, .boxes = BoxFormat::index_first_4d},
      .attributes =
          {{"pooled_h", f.out_h, {.fallback = 1, .example = 7, .common = common::height()}},
           {"pooled_w", f.out_w, {.fallback = 1, .example = 7, .common = common::width()}},
           {"spatial_scale", f.scale, {.fallback = 1, .example = 0.0625}}},
      .make = make};
}

}  // namespace

NodePtr make_node(const RoiPoolParams& params) {
  return entry_point("RoiPool", [&] { return make(params, "RoiPool"); });
}

[[gnu::cold]] OperatorSchema roi_pool_schema() {
  const Fields f;
  const AttributeOf<P> scale{"spatial_scale", f.scale, {.fallback = 1, .example = 0.0625}};
  const DialectOf<P> torchvision{.dialect = Dialect::torchvision,
                                 .operator_names = {"roi_pool", "RoIPool"},
                                 .attributes = {{"output_size", f.out_size, {.example = 7}}, scale},
                                 .make = make};
  const DialectOf<P> onnx{
      .dialect = Dialect::onnx,
      .operator_names = {"MaxRoiPool"},
      .attributes = {{"pooled_shape", f.out_size, {.example = 7, .common = common::both_sides()}},
                     scale},
      .make = make};
  return {.name = "RoiPool",
          .dialects = {torchvision, onnx, openvino(f), mnn(f), opencv(f)},
          .example = {Dialect::torchvision, {.map = {1, 512, 38, 50}, .boxes = 300}}};
}

[[gnu::cold]] OperatorSchema roi_pool_backward_schema() {
  return backward_of(roi_pool_schema(), "RoiPoolBackward");
}

}  // namespace roikit
