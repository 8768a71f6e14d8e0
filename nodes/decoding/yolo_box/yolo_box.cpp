// YoloBox: its node and its schema.
#include "base/limits.hpp"
#include "nodes/decoding/yolo_box/geometry.hpp"
#include "nodes/decoding/yolo_example.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

class YoloBox final : public Operator {
 public:
  YoloBox(const YoloBoxParams& p, const std::string& label)
      : Operator("YoloBox", {{"x"}, {"img_size", PortRole::integers}},
                 {{"boxes", PortRole::reals}, {"scores", PortRole::reals}}, label),
        params_(p) {
    check_range("the number of anchors", std::ssize(p.anchors), 1, YoloGrid::most_anchors);
    for (const auto& anchor : p.anchors)
      rule::finite().pair().check("an anchor's size", std::array<double, 2>{anchor[0], anchor[1]});
    if (p.iou_aware && !(p.iou_factor >= 0 && p.iou_factor <= 1))
      fail("iou_aware_factor is {}; must be in [0, 1]", p.iou_factor);
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    const Shape& map = sizes.map;
    const auto side = [&](int axis) { return static_cast<double>(map[axis] * params_.stride); };
    return {{map},
            {.shape = {map[0], 2},
             .holds = ExampleInput::Holds::integers,
             .numbers = {side(2), side(3)}}};
  }

 private:
  void check(Views given) const override {
    const Shape& x = given[0].shape();
    check_feature_map("x", x);
    const int64_t anchors = std::ssize(params_.anchors), own = params_.iou_aware ? 6 : 5;
    if (x[1] != anchors * (own + params_.classes)) {
      fail("x has {} channels; must have anchors * ({} + class_num) = {} * ({} + {}) = {}", x[1],
           own, anchors, own, params_.classes, anchors * (own + params_.classes));
    }
    if (given[1].shape() != Shape{x[0], 2})
      fail("img_size has shape {}; must be [{}, 2]", to_string(given[1].shape()), x[0]);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const Shape& x = given[0].shape();
    return {x[0], std::ssize(params_.anchors) * x[2] * x[3], port == 0 ? 4 : params_.classes};
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const YoloBoxParams* params = &params_;
    return without_blocks(
        cpu_implementations(VectorCode::generated,
                            [this](Isa isa, const PrimitiveDesc& desc) {
                              return make_yolo_box_kernel(isa, params_, desc);
                            },
                            {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_yolo_box(*params)))}));
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return activation_cost(desc, isa, desc.layout == Layout::ncsp ? 2.5 : 2);
  }

  YoloBoxParams params_;
};

using P = YoloBoxParams;

struct Fields {
  Field<P> classes{"classes", &P::classes, rule::whole(1, max_yolo_fields)};
  Field<P> threshold{"threshold", &P::threshold, rule::finite()};
  Field<P> stride{"stride", &P::stride, rule::whole(1)};
  Field<P> scale_xy{"scale_xy", &P::scale_xy, rule::finite()};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.classes, f.threshold, f.stride, f.scale_xy);
  return std::make_shared<YoloBox>(p, label);
}

void store_anchors(P& p, Numbers sizes) {
  if (sizes.empty() || sizes.size() % 2 != 0)
    fail("anchors has {} entries; must have pairs of a width and a height", sizes.size());
  for (std::size_t i = 0; i < sizes.size(); i += 2)
    p.anchors.push_back({static_cast<float>(sizes[i]), static_cast<float>(sizes[i + 1])});
}

}  // namespace

NodePtr make_node(const YoloBoxParams& params) {
  return entry_point("YoloBox", [&] { return make(params, "YoloBox"); });
}

[[gnu::cold]] OperatorSchema yolo_box_schema() {
  const Fields f;
  const DialectOf<P> paddle{
      .dialect = Dialect::paddle,
      .operator_names = {"yolo_box"},
      .attributes = {{"anchors",
                      {rule::whole().list(), store_anchors},
                      {.example = yolo_example_anchors()}},
                     {"class_num", f.classes, {.example = 80}},
                     {"conf_thresh", f.threshold, {.example = 0.9}},
                     {"downsample_ratio", f.stride, {.example = 8}},
                     {"clip_bbox", &P::clip, {.fallback = true}},
                     {"scale_x_y", f.scale_xy, {.fallback = 1}},
                     {"iou_aware", &P::iou_aware, {.fallback = false}},
                     {"iou_aware_factor", {&P::iou_factor, rule::finite()}, {.fallback = 0.5}}},
      .ignored = paddle_bookkeeping(),
      .make = make};
  return {.name = "YoloBox",
          .dialects = {paddle},
          .example = yolo_example(Dialect::paddle, "class_num")};
}

}  // namespace roikit
