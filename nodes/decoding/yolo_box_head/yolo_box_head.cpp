// YoloBoxHead's node and schema.
#include "nodes/decoding/yolo_box_head/yolo_box_head.hpp"

#include "base/limits.hpp"
#include "nodes/decoding/yolo_example.hpp"
#include "roikit/operators.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

class YoloBoxHead final : public Operator {
 public:
  YoloBoxHead(const YoloBoxHeadParams& params, const std::string& label)
      : Operator("YoloBoxHead", {{"x"}}, {{.name = "y", .in_place = true}}, label),
        params_(params) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{sizes.map}};
  }

 private:
  int fields() const { return 5 + params_.classes; }

  void check(Views inputs) const override {
    const Shape& x = inputs[0].shape();
    check_feature_map("x", x);
    if (const int64_t channels = int64_t{params_.anchors} * fields(); x[1] != channels) {
      fail("x has {} channels; must have anchors * (5 + class_num) = {} * (5 + {}) = {}", x[1],
           params_.anchors, params_.classes, channels);
    }
  }

  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    return inputs[0].shape();
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const int count = fields();
    return cpu_implementations(VectorCode::generated,
                               [this](Isa isa, const PrimitiveDesc& desc) {
                                 return make_yolo_head_kernel(isa, fields(), desc);
                               },
                               {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_yolo_head(count)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return activation_cost(desc, isa, desc.layout == Layout::ncsp ? 1 : 1.15);
  }

  YoloBoxHeadParams params_;
};

using P = YoloBoxHeadParams;

Field<P> classes() { return {"classes", &P::classes, rule::whole(0, max_channels)}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, classes(), Field<P>{"anchors", &P::anchors, rule::whole(1, max_channels)});
  return std::make_shared<YoloBoxHead>(p, label);
}

}  // namespace

NodePtr make_node(const YoloBoxHeadParams& params) {
  return entry_point("YoloBoxHead", [&] { return make(params, "YoloBoxHead"); });
}

[[gnu::cold]] OperatorSchema yolo_box_head_schema() {
  // Only their number matters.
  const Field<P> anchors{rule::whole().list(2), [](P& p, Numbers sizes) {
                           p.anchors = static_cast<int>(sizes.size() / 2);
                         }};
  const DialectOf<P> paddle{
      .dialect = Dialect::paddle,
      .operator_names = {"yolo_box_head"},
      .attributes = {{"anchors", anchors, {.example = yolo_example_anchors()}},
                     {"class_num", classes(), {.example = 80}}},
      .ignored = paddle_bookkeeping(),
      .make = make};
  return {.name = "YoloBoxHead",
          .dialects = {paddle},
          .example = yolo_example(Dialect::paddle, "class_num")};
}

}  // namespace roikit
