// YoloBoxHead's node and dialect.
#include "nodes/decoding/yolo_box_head/yolo_box_head.hpp"

#include "base/limits.hpp"
#include "roikit/operators.hpp"
#include "runtime/attribute_reader.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

class YoloBoxHead final : public Operator {
 public:
  YoloBoxHead(const YoloBoxHeadParams& params, const std::string& label)
      : Operator("YoloBoxHead", {{"x"}}, {{.name = "y", .in_place = true}}, label),
        params_(params) {
    check_range("anchors", params.anchors, 1, max_channels);
    check_range("classes", params.classes, 0, max_channels);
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

// Only the number of anchors matters.
YoloBoxHeadParams from_paddle(const Attributes& attributes) {
  const AttributeReader read(attributes, {"anchors", "class_num"});
  const std::size_t numbers = read.integers("anchors", INT32_MIN, INT32_MAX).size();
  if (numbers < 2) fail("anchors has {} entries; must have at least one width and height", numbers);
  return {static_cast<int>(numbers / 2), read.integer("class_num", 0, max_channels)};
}

}  // namespace

NodePtr make_node(const YoloBoxHeadParams& params) {
  return entry_point("YoloBoxHead", [&] { return std::make_shared<YoloBoxHead>(params, ""); });
}

OperatorEntry yolo_box_head_entry() {
  return {"YoloBoxHead",
          {Dialect::paddle},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<YoloBoxHead>(from_paddle(attributes), label);
          }};
}

}  // namespace roikit
