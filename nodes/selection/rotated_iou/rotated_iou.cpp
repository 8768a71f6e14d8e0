// RotatedIou: its node and its schema.
#include "base/fail.hpp"
#include "nodes/selection/rotated_iou/job.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

using P = RotatedIouParams;

Port box_port(std::string name) {
  return {.name = std::move(name),
          .role = PortRole::reals,
          .takes_whole_count = true,
          .takes_image_counts = true};
}

class RotatedIou final : public Operator {
 public:
  RotatedIou(const P& params, const std::string& label)
      : Operator("RotatedIou", {box_port("boxes1"), box_port("boxes2")},
                 {{.name = "iou", .role = PortRole::reals, .rows_of = 0}}, label),
        params_(params) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int64_t truths = 50;  // a crowded picture, to be matched with the anchors
    const auto boxes = [](int64_t count) -> ExampleInput {
      return {.shape = {count, 5},
              .holds = ExampleInput::Holds::rotated_boxes,
              .height = example_height,
              .width = example_width};
    };
    return {boxes(params_.aligned ? sizes.boxes : truths), boxes(sizes.boxes)};
  }

 private:
  void check(Views given) const override {
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Shape& shape = given[i].shape();
      if ((shape.rank() != 2 && shape.rank() != 3) || shape[shape.rank() - 1] != 5)
        fail("{} has shape {}; must be [boxes, 5] or [N, boxes, 5]", input(i).name,
             to_string(shape));
      if (given[i].count().kind ==
          (shape.rank() == 2 ? Count::Kind::per_image : Count::Kind::whole))
        fail("{} has shape {} and a count; that must count its boxes", input(i).name,
             to_string(shape));
    }
    const Shape &first = given[0].shape(), &second = given[1].shape();
    const int free_axes = params_.aligned ? 1 : 2;
    if (!std::equal(first.begin(), first.end() - free_axes, second.begin(),
                    second.end() - free_axes)) {
      fail("boxes2 has shape {}; {} it must be like boxes1, {}", to_string(second),
           params_.aligned ? "with aligned" : "before its last two axes", to_string(first));
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    const Shape &first = given[0].shape(), &second = given[1].shape();
    if (params_.aligned) return std::span(first.begin(), first.rank() - 1);
    return first.rank() == 2 ? Shape{first[0], second[0]} : Shape{first[0], first[1], second[1]};
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    return cpu_implementations(
        VectorCode::compiled,
        [this](Isa isa, const PrimitiveDesc&) { return make_cpu_rotated_iou(params_, isa); },
        {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_rotated_iou(params, own_label)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    constexpr double nanoseconds_a_pair = 5;  // with AVX2, where one in twenty overlaps
    const Shape &first = desc.input_shapes[0], &second = desc.input_shapes[1];
    const double pairs = static_cast<double>(first.elements()) / 5 *
                         static_cast<double>(params_.aligned ? 1 : second[second.rank() - 2]);
    if (desc.device != Device::cpu) return device_cost(desc.device, pairs * sizeof(float));
    return 1 + pairs * nanoseconds_a_pair * jit::traits_of(isa).relative_time / 1e3;
  }

  P params_;
};

NodePtr make(const P& p, const std::string& label) {
  return std::make_shared<RotatedIou>(p, label);
}

}  // namespace

NodePtr make_node(const RotatedIouParams& params) { return make(params, "RotatedIou"); }

[[gnu::cold]] OperatorSchema rotated_iou_schema() {
  const P in_degrees{.in_degrees = true, .clockwise = false};
  const DialectOf<P> torchvision{.dialect = Dialect::torchvision,
                                 .operator_names = {"box_iou_rotated"},
                                 .fixed = in_degrees,
                                 .make = make};
  const DialectOf<P> detectron2{.dialect = Dialect::detectron2,
                                .operator_names = {"pairwise_iou_rotated"},
                                .fixed = in_degrees,
                                .make = make};
  const DialectOf<P> mmcv{.dialect = Dialect::mmcv,
                          .operator_names = {"box_iou_rotated"},
                          .attributes = {{"mode",
                                          choice(&P::over_first, {{"iou", false}, {"iof", true}}),
                                          {.fallback = "iou"}},
                                         {"aligned", &P::aligned, {.fallback = false}},
                                         {"clockwise", &P::clockwise, {.fallback = true}}},
                          .make = make};
  return {.name = "RotatedIou",
          .dialects = {torchvision, mmcv, detectron2},
          .example = {Dialect::mmcv, {.boxes = 20000}}};
}

}  // namespace roikit
