// YoloBox: its node and its dialect.
#include "base/limits.hpp"
#include "nodes/decoding/yolo_box/geometry.hpp"
#include "runtime/attribute_reader.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

class YoloBox final : public Operator {
 public:
  YoloBox(const YoloBoxParams& p, const std::string& label)
      : Operator("YoloBox", {{"x"}, {"img_size", PortRole::integers}},
                 {{"boxes", PortRole::reals}, {"scores", PortRole::reals}}, label),
        params_(p) {
    check_range("the number of anchors", std::ssize(p.anchors), 1, YoloGrid::most_anchors);
    for (const auto& anchor : p.anchors) check_finite("an anchor's size", anchor[0] + anchor[1]);
    check_range("class_num", p.classes, 1, max_yolo_fields);
    check_finite("conf_thresh", p.threshold);
    check_range("downsample_ratio", p.stride, 1, INT32_MAX);
    check_finite("scale_x_y", p.scale_xy);
    if (p.iou_aware && !(p.iou_factor >= 0 && p.iou_factor <= 1))
      fail("iou_aware_factor is {}; must be in [0, 1]", p.iou_factor);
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

YoloBoxParams from_paddle(const Attributes& attributes) {
  const AttributeReader read(
      attributes, {"anchors", "class_num", "conf_thresh", "downsample_ratio", "clip_bbox",
                   "scale_x_y", "iou_aware", "iou_aware_factor"});
  const std::vector<int> sizes = read.integers("anchors", INT32_MIN, INT32_MAX);
  if (sizes.empty() || sizes.size() % 2 != 0)
    fail("anchors has {} entries; must have pairs of a width and a height", sizes.size());
  YoloBoxParams p{{},
                  read.integer("class_num", 1, max_yolo_fields),
                  read.finite("conf_thresh"),
                  read.integer("downsample_ratio", 1, INT32_MAX),
                  read.flag("clip_bbox", true),
                  read.finite("scale_x_y", 1),
                  read.flag("iou_aware", false),
                  read.finite("iou_aware_factor", 0.5F)};
  for (std::size_t i = 0; i < sizes.size(); i += 2)
    p.anchors.push_back({static_cast<float>(sizes[i]), static_cast<float>(sizes[i + 1])});
  return p;
}

}  // namespace

YoloGrid grid_of(const YoloBoxParams& p, Views inputs, Views outputs) {
  const TensorView& x = inputs[0];
  YoloGrid grid{{x.data(), x.type()},
                Strides::of(x.desc()),
                inputs[1].data(),
                inputs[1].type(),
                outputs[0].data<float>(),
                outputs[1].data<float>(),
                x.shape()[0],
                static_cast<int>(x.shape()[2]),
                static_cast<int>(x.shape()[3]),
                static_cast<int>(p.anchors.size()),
                p.classes,
                {},
                p.threshold,
                static_cast<float>(p.stride),
                p.scale_xy,
                p.iou_aware ? p.iou_factor : -1,
                p.clip};
  for (int i = 0; i < grid.anchor_count; ++i) std::copy_n(p.anchors[i].begin(), 2, grid.anchors[i]);
  return grid;
}

NodePtr make_node(const YoloBoxParams& params) {
  return entry_point("YoloBox", [&] { return std::make_shared<YoloBox>(params, ""); });
}

OperatorEntry yolo_box_entry() {
  return {"YoloBox",
          {Dialect::paddle},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<YoloBox>(from_paddle(attributes), label);
          }};
}

}  // namespace roikit
