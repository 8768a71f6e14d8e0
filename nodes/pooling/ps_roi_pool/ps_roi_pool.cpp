// PsRoiPool: its reference, its node and its schema.
#include "nodes/pooling/define.hpp"
#include "nodes/pooling/ps_roi_pool/geometry.hpp"

namespace roikit {

using Mode = PsRoiPoolParams::Mode;

template <class Real>
Real reference_value(const PsRoiPoolGeometryOf<Real>& geometry, const OutputElement<Real>& e) {
  const PoolShape& shape = geometry.shape;
  double sum = 0;
  if (geometry.mode == Mode::bilinear) {
    for (int y = 0; y < shape.groups[axis_y]; ++y) {
      for (int x = 0; x < shape.groups[axis_x]; ++x) {
        const Plane<Real> plane = e.plane((y * shape.groups[axis_x] + x) * e.problem.depth + e.d);
        sum += plane.read(geometry.sample(e.box, e.bin, axis_y, y),
                          geometry.sample(e.box, e.bin, axis_x, x));
      }
    }
    return static_cast<Real>(sum / shape.group_count());
  }
  const Window rows = geometry.window(e.box, e.bin, axis_y),
               columns = geometry.window(e.box, e.bin, axis_x);
  if (length_of(rows) == 0 || length_of(columns) == 0) return 0;
  const Plane<Real> plane = e.plane_of_bin(shape);
  for (int y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x) sum += plane.at(y, x);
  }
  return static_cast<Real>(sum / length_of(rows) / length_of(columns));
}

template <class Real>
void reference_spread(const PsRoiPoolGeometryOf<Real>& geometry, const BoxOf<Real>& box,
                      const Bin& bin, const Spread& to) {
  const Window rows = geometry.window(box, bin, axis_y),
               columns = geometry.window(box, bin, axis_x);
  for (int64_t y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x)
      to(y * box.pixels[axis_x] + x, 1.0 / length_of(rows) / length_of(columns));
  }
}

namespace {

using P = PsRoiPoolParams;

NodePtr make_losing(int lost_pixels, const P& p, const std::string& label) {
  const Rule cells = rule::whole(1, max_samples);
  check_fields(p, pool_field::out_h<P>(), pool_field::out_w<P>(), pool_field::scale<P>(),
               Field<P>{"mode", &P::mode, rule::up_to(Mode::bilinear)},
               Field<P>{"out_channels", &P::out_channels, rule::whole(0, max_channels)},
               Field<P>{"cells_y", &P::cells_y, cells}, Field<P>{"cells_x", &P::cells_x, cells});
  PoolShape shape = position_sensitive(p.out_h, p.out_w);
  shape.is_window = true;
  if (p.mode == Mode::bilinear)
    shape = {.bins = {p.out_h, p.out_w},
             .grouping = Grouping::per_cell,
             .groups = {p.cells_y, p.cells_x}};
  const PsRoiPoolGeometry geometry{shape, static_cast<float>(p.scale), p.mode, lost_pixels};
  PoolDefinition definition =
      define_pool("PsRoiPool", label, {shape, p.boxes, p.bad_index, p.out_channels}, geometry,
                  PsRoiPoolGeometryOf<double>{shape, p.scale, p.mode, lost_pixels});
  add_backward<is_built::PsRoiPoolBackward>(definition, geometry);
  if (p.mode == Mode::bilinear) definition.why_no_backward = "mode is bilinear";
  definition.takes_fractions = p.mode == Mode::bilinear;
  definition.votes = p.vote;
  return make_pool_node(std::move(definition));
}

NodePtr make(const P& p, const std::string& label) { return make_losing(1, p, label); }

// Models that average often store 0 for the cells, which that mode ignores.
AttributeOf<P> cells(std::string_view name, int P::*member) {
  const auto store = [=](P& p, Numbers cells) {
    if (p.mode == Mode::bilinear) check_range(name, static_cast<int>(cells[0]), 1, max_samples);
    p.*member = std::max(static_cast<int>(cells[0]), 1);
  };
  return {name, {rule::whole(0, max_samples), store}, {.fallback = 1}};
}

DialectSchema openvino() {
  return DialectOf<P>{.dialect = Dialect::openvino,
                      .operator_names = {"PSROIPooling"},
                      .fixed = {.bad_index = BadIndex::minus_one_ends_list},
                      .attributes = {{"output_dim",
                                      {&P::out_channels, rule::whole(1, max_channels)},
                                      {.example = 21}},
                                     {"group_size",
                                      pool_field::out_size<P>(pool_field::bins()),
                                      {.fallback = 1, .example = 7, .common = common::square()}},
                                     {"spatial_scale", pool_field::scale<P>(), {.example = 0.0625}},
                                     {"mode",
                                      choice(&P::mode, {{"average", Mode::average_round_first},
                                                        {"bilinear", Mode::bilinear}}),
                                      {.fallback = "average"}},
                                     cells("spatial_bins_y", &P::cells_y),
                                     cells("spatial_bins_x", &P::cells_x),
                                     pool_field::vote<P>()},
                      .ignored = {"no_trans", "trans_std", "part_size"},
                      .make = make};
}

DialectSchema torchvision() {
  return DialectOf<P>{
      .dialect = Dialect::torchvision,
      .operator_names = {"ps_roi_pool", "PSRoIPool"},
      .attributes = {{"output_size", pool_field::out_size<P>(), {.example = 7}},
                     {"spatial_scale", pool_field::scale<P>(), {.fallback = 1, .example = 0.0625}},
                     pool_field::vote<P>()},
      .make = make};
}

// The forward passes that there are gradients of. torchvision's own gradient is the true one of a
// pass that loses no pixels.
DialectSchema torchvision_with_gradients() {
  struct Params : P {
    int lost_pixels = 1;
  };
  const auto store = [](void* p, Numbers place) {
    static_cast<Params*>(static_cast<P*>(p))->lost_pixels = place[0] == 0 ? 1 : 0;
  };
  DialectSchema schema = torchvision();
  schema.attributes.push_back({"gradient",
                               {.rule = rule::word({"exact", "torchvision"}), .store = store},
                               {.fallback = "exact"}});
  schema.make = [](const auto& read, const std::string& label) {
    Params p;
    read(static_cast<P*>(&p));
    return make_losing(p.lost_pixels, p, label);
  };
  return schema;
}

DialectSchema opencv() {
  return DialectOf<P>{
      .dialect = Dialect::opencv,
      .operator_names = {"PSROIPooling"},
      .fixed = {.mode = Mode::average_round_first, .boxes = BoxFormat::index_first_4d},
      .attributes = {{"output_dim",
                      {&P::out_channels, rule::whole(1, max_channels)},
                      {.example = 21}},
                     {"group_size",
                      pool_field::out_size<P>(pool_field::bins()),
                      {.example = 7, .common = common::square()}},
                     {"spatial_scale", pool_field::scale<P>(), {.fallback = 1, .example = 0.0625}},
                     pool_field::vote<P>()},
      .make = make};
}

}  // namespace

NodePtr make_node(const PsRoiPoolParams& params) {
  return entry_point("PsRoiPool", [&] { return make(params, "PsRoiPool"); });
}

[[gnu::cold]] OperatorSchema ps_roi_pool_schema() {
  return {.name = "PsRoiPool",
          .dialects = {openvino(), torchvision(), opencv()},
          .example = {Dialect::torchvision, {.map = {1, 1029, 38, 50}, .boxes = 300}}};
}

[[gnu::cold]] OperatorSchema ps_roi_pool_backward_schema() {
  OperatorSchema forward = ps_roi_pool_schema();
  forward.dialects = {openvino(), torchvision_with_gradients(), opencv()};
  return backward_of(forward, "PsRoiPoolBackward");
}

}  // namespace roikit
