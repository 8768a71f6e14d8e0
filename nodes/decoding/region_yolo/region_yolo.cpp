// RegionYolo: its node and its schema.
#include "base/limits.hpp"
#include "nodes/decoding/region_yolo/regions.hpp"
#include "nodes/decoding/yolo_example.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

class RegionYolo final : public Operator {
 public:
  // With merged axes the output is no feature map, and so is planar.
  RegionYolo(const RegionYoloParams& p, const std::string& label)
      : Operator("RegionYolo", {{"x"}},
                 {{"y", p.first_axis < p.last_axis ? PortRole::values : PortRole::features}},
                 label),
        params_(p) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{sizes.map}};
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
      if (!merges) dims.at(rank++) = 1;
      dims.at(rank - 1) *= given[0].shape()[axis];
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

using P = RegionYoloParams;

Rule coords_rule() { return rule::whole(2, 64); }
Rule classes_rule() { return rule::whole(0, max_yolo_fields); }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, Field<P>{"regions", &P::regions, rule::whole(1, max_channels)},
               Field<P>{"coords", &P::coords, coords_rule()},
               Field<P>{"classes", &P::classes, classes_rule()},
               Field<P>{"last_axis", &P::last_axis, rule::whole(0, 3)},
               Field<P>{"first_axis", &P::first_axis, rule::whole(0, p.last_axis)});
  return std::make_shared<RegionYolo>(p, label);
}

// With `do_softmax` it is YOLOv2's head, and without it one of YOLOv3's.
struct OpenVinoAttributes {
  int coords, classes, num, axis, end_axis;
  std::vector<float> mask;
  bool do_softmax;
};

NodePtr from_openvino(const OpenVinoAttributes& a, const std::string& label) {
  P p{.regions = static_cast<int>(a.mask.size()),
      .coords = a.coords,
      .classes = a.classes,
      .softmax = a.do_softmax};
  if (!a.do_softmax) {
    if (a.mask.empty())
      fail("mask is empty; without do_softmax its length is the number of regions");
    return make(p, label);
  }
  check_range("num", a.num, 1, max_channels);
  p.regions = a.num;
  p.first_axis = (a.axis + 4) % 4;
  p.last_axis = (a.end_axis + 4) % 4;
  if (p.first_axis > p.last_axis)
    fail("axis is {} and end_axis {}; axis may not come after it", p.first_axis, p.last_axis);
  return make(p, label);
}

}  // namespace

NodePtr make_node(const RegionYoloParams& params) {
  return entry_point("RegionYolo", [&] { return make(params, "RegionYolo"); });
}

[[gnu::cold]] OperatorSchema region_yolo_schema() {
  using A = OpenVinoAttributes;
  const DialectOf<A> openvino{
      .dialect = Dialect::openvino,
      .attributes = {{"coords", {&A::coords, coords_rule()}, {.example = 4}},
                     {"classes", {&A::classes, classes_rule()}, {.example = 80}},
                     {"num", {&A::num, rule::whole(0, max_channels)}, {.example = 9}},
                     {"axis", {&A::axis, rule::whole(-4, 3)}, {.example = 1}},
                     {"end_axis", {&A::end_axis, rule::whole(-4, 3)}, {.example = 3}},
                     {"mask",
                      {&A::mask, rule::finite().list()},
                      {.optional = true, .example = Attribute{0, 1, 2}}},
                     {"anchors", only_checked<A>(rule::finite().list()), {.optional = true}},
                     {"do_softmax", &A::do_softmax, {.fallback = false}}},
      .make = from_openvino};
  return {.name = "RegionYolo",
          .dialects = {openvino},
          .example = yolo_example(Dialect::openvino, "classes")};
}

}  // namespace roikit
