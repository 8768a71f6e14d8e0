// PasteMasks: its node and its schema.
#include "nodes/masks/painting/node.hpp"

namespace roikit {
namespace masks {
namespace {

using P = PasteMasksParams;

Shade shade_of(const P& p) {
  // Run lengths need a threshold, and this is the one that COCO's results are made with.
  constexpr double usual_threshold = 0.5, full_byte = 255;
  if (!p.threshold && p.output != MaskOutput::run_lengths) return {Shade::Kind::value};
  const double threshold = p.threshold.value_or(usual_threshold);
  return threshold < 0 ? Shade{Shade::Kind::scaled, full_byte}
                       : Shade{Shade::Kind::reaching, threshold};
}

class PasteMasks final : public PaintingNode {
 public:
  PasteMasks(const P& p, const std::string& label)
      : PaintingNode("PasteMasks",
                     {row_port("masks"), row_port("boxes"), {"image_size", PortRole::sizes}}, 1,
                     p.output, shade_of(p), label),
        p_(p) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int side = 28;  // of Mask R-CNN's masks
    return {{{sizes.boxes, 1, side, side}, ExampleInput::Holds::activations},
            {.shape = {sizes.boxes, 4},
             .holds = ExampleInput::Holds::corners,
             .height = example_height,
             .width = example_width},
            example_size(example_height, example_width)};
  }

 private:
  void check(Views given) const override {
    const Shape &masks = given[0].shape(), &boxes = given[1].shape();
    if (masks.rank() != 3 && (masks.rank() != 4 || masks[1] != 1))
      fail("masks has shape {}; must be [R, h, w] or [R, 1, h, w]", to_string(masks));
    plane_of("masks", masks);
    if (boxes != Shape{masks[0], 4})
      fail("boxes has shape {}; must be [{}, 4], one for each mask", to_string(boxes), masks[0]);
    check_size_shape("image_size", given[2]);
  }

  Job sources_of(Views given) const override {
    const int64_t masks = given[0].shape()[0];
    return {.source = p_.on_whole_pixels ? Job::Source::on_whole_pixels : Job::Source::sampled,
            .rows = {masks, masks},
            .plane = plane_of("masks", given[0].shape()),
            .picture = size_in("image_size", given[2]),
            .planes = {given[0].data(), given[0].type()},
            .boxes = {given[1].data(), given[1].type()},
            .padding = p_.on_whole_pixels ? p_.padding : 0};
  }

  Shape leading_axes(Views given) const override {
    const int64_t masks = given[0].shape()[0];
    return p_.on_whole_pixels ? Shape{masks, 1} : Shape{masks};
  }

  DataType pixel_type(const PrimitiveDesc& desc) const override {
    if (shade().kind == Shade::Kind::value) return desc.inputs[0].type;
    return shade().kind == Shade::Kind::scaled ? DataType::u8 : DataType::boolean;
  }

  P p_;
};

// The engine's is 1. This many leave a mask a speck in its box.
constexpr int most_padding = 1024;

Field<P> padding() { return {"padding", &P::padding, rule::whole(0, most_padding)}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, padding());
  if (p.threshold) {
    // Outside its box such a mask is 0, which would reach a threshold of 0.
    const Rule rule = p.on_whole_pixels ? rule::positive() : rule::finite();
    rule.check("threshold", std::array{*p.threshold});
    if (*p.threshold < 0 && p.output == MaskOutput::run_lengths)
      fail("threshold is {}; for run lengths it must be 0 or more", *p.threshold);
  }
  return std::make_shared<PasteMasks>(p, label);
}

}  // namespace
}  // namespace masks

NodePtr make_node(const PasteMasksParams& params) {
  return entry_point("PasteMasks", [&] { return masks::make(params, "PasteMasks"); });
}

[[gnu::cold]] OperatorSchema paste_masks_schema() {
  using P = PasteMasksParams;
  const Field<P> threshold{rule::finite(), [](P& p, Numbers given) { p.threshold = given[0]; }};
  const DialectOf<P> torchvision{.dialect = Dialect::torchvision,
                                 .operator_names = {"paste_masks_in_image"},
                                 .attributes = {{"padding", masks::padding(), {.fallback = 1}},
                                                {"threshold", threshold, {.optional = true}},
                                                masks::output_attribute<P>()},
                                 .make = masks::make};
  const DialectOf<P> detectron2{
      .dialect = Dialect::detectron2,
      .operator_names = {"paste_masks_in_image"},
      .fixed = {.on_whole_pixels = false},
      .attributes = {{"threshold", threshold, {.fallback = 0.5}}, masks::output_attribute<P>()},
      .make = masks::make};
  return {.name = "PasteMasks",
          .dialects = {torchvision, detectron2},
          .example = {Dialect::torchvision, {.boxes = 100}}};
}

}  // namespace roikit
