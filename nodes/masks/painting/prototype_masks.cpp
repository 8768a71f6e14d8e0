// PrototypeMasks: its node and its schema.
#include "nodes/masks/painting/node.hpp"

namespace roikit {
namespace masks {
namespace {

using P = PrototypeMasksParams;

// A network's input has so many pixels for each of its prototypes', on each axis.
constexpr int stride = 4;

// How much finer prototypes must be for the letterbox's edges to fall between their pixels.
int refinement_for(Size plane, Size picture) {
  const Size input{stride * plane.height, stride * plane.width};
  const auto [x, y] = fitted_into(input, picture);
  const std::array paddings{input.width - x.size(), input.height - y.size(), x.first, y.first};
  int factor = 1;
  while (!std::ranges::all_of(paddings, [&](int pixels) { return factor * pixels % stride == 0; }))
    factor *= 2;
  return factor;
}

Port batch_port(std::string name) {
  Port port = row_port(std::move(name));
  port.takes_image_counts = true;
  return port;
}

class PrototypeMasks final : public PaintingNode {
 public:
  PrototypeMasks(const P& p, const std::string& label)
      : PaintingNode("PrototypeMasks",
                     {{"protos", PortRole::reals},
                      batch_port("coefficients"),
                      batch_port("boxes"),
                      {"image_size", PortRole::sizes}},
                     2, p.output, {Shade::Kind::positive}, label),
        resolution_(p.resolution) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int channels = 32, side = 640;  // as in YOLO
    return {{{channels, side / stride, side / stride}},
            {{sizes.boxes, channels}},
            {.shape = {sizes.boxes, 4},
             .holds = ExampleInput::Holds::corners,
             .height = side,
             .width = side},
            example_size(side, side)};
  }

 private:
  void check(Views given) const override {
    const Shape &protos = given[0].shape(), &weights = given[1].shape(), &boxes = given[2].shape();
    if (protos.rank() != 3 && protos.rank() != 4)
      fail("protos has shape {}; must be [C, h, w] or [N, C, h, w]", to_string(protos));
    const Size plane = plane_of("protos", protos);
    if (resolution_ == P::Resolution::of_picture)
      plane_of("the input that protos stand for", {stride * plane.height, stride * plane.width});
    const bool is_batch = protos.rank() == 4;
    const int64_t channels = protos[protos.rank() - 3];
    check_range("the number of protos", channels, 1, max_channels);
    if (weights.rank() != protos.rank() - 1 || weights[weights.rank() - 1] != channels ||
        (is_batch && weights[0] != protos[0])) {
      fail("coefficients has shape {}; for protos of {} it must be [{}R, {}]", to_string(weights),
           to_string(protos), is_batch ? fmt::format("{}, ", protos[0]) : "", channels);
    }
    const Shape wanted = is_batch ? Shape{weights[0], weights[1], 4} : Shape{weights[0], 4};
    if (boxes != wanted) {
      fail("boxes has shape {}; must be {}, one for each row of coefficients", to_string(boxes),
           to_string(wanted));
    }
    for (const std::size_t i : {1, 2}) check_count(input(i).name, given[i], is_batch);
    check_size_shape("image_size", given[3]);
  }

  Job sources_of(Views given) const override {
    const Shape &protos = given[0].shape(), leading = leading_axes(given);
    const Size plane = plane_of("protos", protos), image = size_in("image_size", given[3]);
    Job job{.source = Job::Source::prototypes,
            .rows = {leading.elements(), leading[leading.rank() - 1]},
            .plane = plane,
            .picture = image,
            .planes = {given[0].data(), given[0].type()},
            .boxes = {given[2].data(), given[2].type()},
            .coefficients = {given[1].data(), given[1].type()},
            .channels = static_cast<int>(protos[protos.rank() - 3]),
            .content = Window::all_of(plane)};
    if (resolution_ == P::Resolution::of_prototypes) {
      job.picture = plane;
      job.box_scale_x = static_cast<double>(plane.width) / image.width;
      job.box_scale_y = static_cast<double>(plane.height) / image.height;
    } else if (resolution_ == P::Resolution::of_picture) {
      job.refinement = refinement_for(plane, image);
      job.most_refinement = stride;
      job.content =
          fitted_into({job.refinement * plane.height, job.refinement * plane.width}, image);
    }
    return job;
  }

  Shape leading_axes(Views given) const override {
    const Shape& boxes = given[2].shape();
    return std::span(boxes.begin(), boxes.rank() - 1);
  }
  DataType pixel_type(const PrimitiveDesc& /*desc*/) const override { return DataType::u8; }

  P::Resolution resolution_;
};

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, Field<P>{"resolution", &P::resolution, rule::up_to(P::Resolution::of_picture)});
  return std::make_shared<PrototypeMasks>(p, label);
}

// `native` comes second, and implies the resizing.
Field<P> flag_for(P::Resolution resolution) {
  return {rule::flag(), [resolution](P& p, Numbers flag) {
            if (flag[0] != 0) p.resolution = resolution;
          }};
}

}  // namespace
}  // namespace masks

NodePtr make_node(const PrototypeMasksParams& params) {
  return entry_point("PrototypeMasks", [&] { return masks::make(params, "PrototypeMasks"); });
}

[[gnu::cold]] OperatorSchema prototype_masks_schema() {
  using P = PrototypeMasksParams;
  const DialectOf<P> ultralytics{
      .dialect = Dialect::ultralytics,
      .operator_names = {"process_mask"},
      .fixed = {.resolution = P::Resolution::of_prototypes},
      .attributes = {{"upsample",
                      masks::flag_for(P::Resolution::of_input),
                      {.fallback = false, .example = true}},
                     {"native", masks::flag_for(P::Resolution::of_picture), {.fallback = false}},
                     masks::output_attribute<P>()},
      .make = masks::make};
  return {.name = "PrototypeMasks",
          .dialects = {ultralytics},
          .example = {Dialect::ultralytics, {.boxes = 30}}};
}

}  // namespace roikit
