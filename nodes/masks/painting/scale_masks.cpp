// ScaleMasks: its node and its schema.
#include "nodes/masks/painting/node.hpp"

namespace roikit {
namespace masks {
namespace {

using P = ScaleMasksParams;

Window content_in(const TensorView& given, Size plane) {
  const auto number = [&](int i) { return load_integer(given.data(), given.type(), i); };
  const auto along = [&](int axis, int side) {
    const int64_t first = number(axis), end = number(axis + 2);
    if (first < 0 || first >= end || end > side) {
      fail(
          "content goes from {} to {} in {}; must hold some of the masks' {} pixels there, and no "
          "others",
          first, end, axis == 0 ? "x" : "y", side);
    }
    return Range{static_cast<int>(first), static_cast<int>(end)};
  };
  return {along(0, plane.width), along(1, plane.height)};
}

class ScaleMasks final : public PaintingNode {
 public:
  ScaleMasks(const P& p, const std::string& label)
      : PaintingNode("ScaleMasks",
                     {row_port("masks", PortRole::pixels),
                      {"image_size", PortRole::sizes},
                      {.name = "content", .role = PortRole::sizes, .optional = true}},
                     0, p.output, {p.as_bytes ? Shade::Kind::scaled : Shade::Kind::value, 1},
                     label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{{sizes.boxes, 640, 640}, ExampleInput::Holds::masks}, example_size(720, 1280)};
  }

 private:
  void check(Views given) const override {
    const Shape& masks = given[0].shape();
    if (masks.rank() != 3) fail("masks has shape {}; must be [R, h, w]", to_string(masks));
    plane_of("masks", masks);
    check_size_shape("image_size", given[1]);
    if (given.size() > 2 && given[2].shape() != Shape{4})
      fail("content has shape {}; must be [4], a box's corners", to_string(given[2].shape()));
  }

  Job sources_of(Views given) const override {
    const int64_t masks = given[0].shape()[0];
    const Size plane = plane_of("masks", given[0].shape()), image = size_in("image_size", given[1]);
    return {.source = Job::Source::whole_masks,
            .rows = {masks, masks},
            .plane = plane,
            .picture = image,
            .planes = {given[0].data(), given[0].type()},
            .content = given.size() > 2 ? content_in(given[2], plane) : fitted_into(plane, image)};
  }

  Shape leading_axes(Views given) const override { return {given[0].shape()[0]}; }
  DataType pixel_type(const PrimitiveDesc& desc) const override {
    return shade().kind == Shade::Kind::value ? desc.precision : DataType::u8;
  }
};

NodePtr make(const P& p, const std::string& label) {
  if (!p.as_bytes && p.output == MaskOutput::run_lengths)
    fail("output_type is f32; for run lengths it must be u8");
  return std::make_shared<ScaleMasks>(p, label);
}

}  // namespace
}  // namespace masks

NodePtr make_node(const ScaleMasksParams& params) {
  return entry_point("ScaleMasks", [&] { return masks::make(params, "ScaleMasks"); });
}

[[gnu::cold]] OperatorSchema scale_masks_schema() {
  using P = ScaleMasksParams;
  const DialectOf<P> ultralytics{
      .dialect = Dialect::ultralytics,
      .operator_names = {"scale_masks"},
      .attributes = {{"output_type",
                      choice(&P::as_bytes, {{"u8", true}, {"f32", false}}),
                      {.fallback = "u8"}},
                     masks::output_attribute<P>()},
      .make = masks::make};
  return {.name = "ScaleMasks",
          .dialects = {ultralytics},
          .example = {Dialect::ultralytics, {.boxes = 30}}};
}

}  // namespace roikit
