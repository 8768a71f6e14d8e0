// RegionYolo: its node and its dialect.
#include <numeric>

#include "base/limits.hpp"
#include "nodes/decoding/region_yolo/regions.hpp"
#include "runtime/attribute_reader.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

class RegionYolo final : public Operator {
 public:
  // With merged axes the output is no feature map, and so is planar.
  RegionYolo(const RegionYoloParams& p, const std::string& label)
      : Operator("RegionYolo", {{"x"}},
                 {{"y", p.first_axis < p.last_axis ? PortRole::values : PortRole::features}},
                 label),
        params_(p) {
    check_range("regions", p.regions, 1, max_channels);
    check_range("coords", p.coords, 2, 64);
    check_range("classes", p.classes, 0, max_yolo_fields);
    check_range("end_axis", p.last_axis, 0, 3);
    check_range("axis", p.first_axis, 0, p.last_axis);
  }

 private:
  void check(Views given) const override {
    const Shape& x = given[0].shape();
    check_feature_map("x", x);
    if (const int64_t channels = int64_t{params_.regions} * (params_.coords + 1 + params_.classes);
        x[1] != channels) {
      fail("x has {} channels; must have {} * (coords + 1 + classes) = {} * ({} + 1 + {}) = {}",
           x[1], params_.softmax ? "num" : "the length of mask", params_.regions, params_.coords,
           params_.classes, channels);
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    std::array<int64_t, 4> dims{};
    std::size_t rank = 0;
    for (int axis = 0; axis < 4; ++axis) {
      const bool merges = axis > params_.first_axis && axis <= params_.last_axis;
      merges ? dims.at(rank - 1) *= given[0].shape()[axis]
             : dims.at(rank++) = given[0].shape()[axis];
    }
    return Shape(std::span(dims.data(), rank));
  }

  std::vector<Implementation> implementations() const override {
    const RegionYoloParams params = params_;
    return without_blocks(
        cpu_implementations(VectorCode::generated,
                            [params](Isa isa, const PrimitiveDesc& desc) {
                              return make_region_kernel(isa, params, desc);
                            },
                            {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_regions(params)))}));
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return activation_cost(desc, isa, desc.layout == Layout::ncsp ? 2 : 3);
  }

  RegionYoloParams params_;
};

RegionYoloParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(attributes, {"coords", "classes", "num", "axis", "end_axis", "mask",
                                          "anchors", "do_softmax"});
  const bool softmax = read.flag("do_softmax", false);
  const int num = read.integer("num", softmax ? 1 : 0, max_channels),
            masked = static_cast<int>(read.finites("mask").size());
  if (!softmax && masked == 0)
    fail("mask is empty; without do_softmax its length is the number of regions");
  read.finites("anchors");
  const int first = (read.integer("axis", -4, 3) + 4) % 4,
            last = (read.integer("end_axis", -4, 3) + 4) % 4;
  if (softmax && first > last)
    fail("axis is {} and end_axis {}; axis may not come after it", first, last);
  return {softmax ? num : masked,
          read.integer("coords", 2, 64),
          read.integer("classes", 0, max_yolo_fields),
          softmax,
          softmax ? first : 0,
          softmax ? last : 0};
}

}  // namespace

NodePtr make_node(const RegionYoloParams& params) {
  return entry_point("RegionYolo", [&] { return std::make_shared<RegionYolo>(params, ""); });
}

OperatorEntry region_yolo_entry() {
  return {"RegionYolo",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<RegionYolo>(from_openvino(attributes), label);
          }};
}

}  // namespace roikit
