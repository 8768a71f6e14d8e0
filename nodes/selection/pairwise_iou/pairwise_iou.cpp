// PairwiseIou: its node and its schema.
#include "nodes/selection/pairwise_iou/overlap.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

using P = PairwiseIouParams;

Port box_port(std::string name) {
  return {.name = std::move(name), .role = PortRole::boxes, .takes_image_counts = true};
}

class PairwiseIou final : public Operator {
 public:
  PairwiseIou(const P& params, const std::string& label)
      : Operator("PairwiseIou", {box_port("boxes1"), box_port("boxes2")},
                 {{.name = "iou", .role = PortRole::reals, .rows_of = 0}}, label),
        params_(params) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int64_t truths = 50;  // a crowded picture, to be matched with the anchors
    const auto boxes = [](int64_t count) -> ExampleInput {
      return {.shape = {count, 4},
              .holds = ExampleInput::Holds::corners,
              .height = example_height,
              .width = example_width};
    };
    return {boxes(truths), boxes(sizes.boxes)};
  }

 private:
  void check(Views given) const override {
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Shape& shape = given[i].shape();
      if (shape.rank() < 2 || shape[shape.rank() - 1] != 4)
        fail("{} has shape {}; must be [..., boxes, 4]", input(i).name, to_string(shape));
      const Count::Kind count = given[i].count().kind;
      if (count != Count::Kind::none && shape.rank() != (count == Count::Kind::whole ? 2 : 3)) {
        fail(
            "{} has shape {} and a count; it must count the boxes of [boxes, 4], or each image's "
            "of [N, boxes, 4]",
            input(i).name, to_string(shape));
      }
    }
    const Shape &first = given[0].shape(), &second = given[1].shape();
    if (!std::equal(first.begin(), first.end() - 2, second.begin(), second.end() - 2)) {
      fail("boxes2 has shape {}; before its last two axes it must be like boxes1, {}",
           to_string(second), to_string(first));
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    const Shape& first = given[0].shape();
    std::array<int64_t, Shape::max_rank> sizes{};
    std::ranges::copy(first, sizes.begin());
    sizes.at(first.rank() - 1) = given[1].shape()[first.rank() - 2];
    return Shape(std::span(sizes.data(), first.rank()));
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    return cpu_implementations(
        VectorCode::compiled,
        [this](Isa isa, const PrimitiveDesc&) {
          return pairwise_iou::make_cpu_kernel(params_, isa);
        },
        {cuda_implementation(ROIKIT_IF_CUDA(pairwise_iou::make_cuda_kernel(params, own_label)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    constexpr double nanoseconds_a_pair = 0.4;  // with AVX2
    const Shape &first = desc.input_shapes[0], &second = desc.input_shapes[1];
    const double pairs =
        static_cast<double>(first.elements()) / 4 * static_cast<double>(second[second.rank() - 2]);
    if (desc.device != Device::cpu) return device_cost(desc.device, pairs * sizeof(float));
    return 1 + pairs * nanoseconds_a_pair * jit::traits_of(isa).relative_time / 1e3;
  }

  P params_;
};

Field<P> eps() { return {"eps", &P::eps, rule::finite(0)}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, eps(), Field<P>{"metric", &P::metric, rule::up_to(P::Metric::complete)},
               Field<P>{"format", &P::format, rule::up_to(P::Format::centre_and_size)});
  return std::make_shared<PairwiseIou>(p, label);
}

}  // namespace

NodePtr make_node(const PairwiseIouParams& params) {
  return entry_point("PairwiseIou", [&] { return make(params, "PairwiseIou"); });
}

[[gnu::cold]] OperatorSchema pairwise_iou_schema() {
  const Field<P> metric = choice(&P::metric, {{"iou", P::Metric::plain},
                                              {"giou", P::Metric::generalized},
                                              {"diou", P::Metric::distance},
                                              {"ciou", P::Metric::complete}});
  const Field<P> format = choice(&P::format, {{"xyxy", P::Format::corners},
                                              {"xywh", P::Format::corner_and_size},
                                              {"cxcywh", P::Format::centre_and_size}});
  const DialectOf<P> torchvision{.dialect = Dialect::torchvision,
                                 .operator_names = {"box_iou"},
                                 .attributes = {{"metric", metric, {.fallback = "iou"}},
                                                {"fmt", format, {.fallback = "xyxy"}},
                                                {"eps", eps(), {.fallback = 1e-7}}},
                                 .make = make};
  return {.name = "PairwiseIou",
          .dialects = {torchvision},
          .example = {.dialect = Dialect::torchvision, .sizes = {.boxes = 20000}}};
}

}  // namespace roikit
