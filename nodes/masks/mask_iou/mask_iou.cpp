// MaskIou: its node and its schema.
#include "nodes/masks/mask_iou/bits.hpp"
#include "nodes/masks/node.hpp"

namespace roikit {
namespace masks {
namespace {

using P = MaskIouParams;

Port mask_port(std::string name) {
  return {.name = std::move(name), .role = PortRole::pixels, .takes_whole_count = true};
}

class MaskIou final : public MaskOperator {
 public:
  MaskIou(const P& p, const std::string& label)
      : MaskOperator("MaskIou", {mask_port("masks1"), mask_port("masks2")},
                     {{.name = "iou", .role = PortRole::reals, .rows_of = 0}}, label),
        eps_(p.eps) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int64_t truths = 8, side = 160;  // as in a YOLO's validation
    return {{{truths, side, side}, ExampleInput::Holds::masks},
            {{sizes.boxes, side, side}, ExampleInput::Holds::masks}};
  }

 private:
  void check(Views given) const override {
    const Shape &first = given[0].shape(), &second = given[1].shape();
    if (first.rank() != 2 && first.rank() != 3)
      fail("masks1 has shape {}; must be [A, H, W] or [A, pixels]", to_string(first));
    if (second.rank() != first.rank() ||
        !std::equal(first.begin() + 1, first.end(), second.begin() + 1)) {
      fail("masks2 has shape {}; after its first axis it must be like masks1, {}",
           to_string(second), to_string(first));
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return {given[0].shape()[0], given[1].shape()[0]};
  }

  std::unique_ptr<Kernel> cpu_kernel(Isa isa) const override {
    return make_cpu_mask_iou(eps_, isa);
  }
  Make cuda_kernel() const override {
    [[maybe_unused]] const double eps = eps_;
    [[maybe_unused]] const std::string own_label = label();
    return ROIKIT_IF_CUDA(make_cuda_mask_iou(eps, own_label));
  }
  double bytes_moved(std::span<const Shape> given) const override {
    return static_cast<double>(given[0].elements() + given[1].elements());
  }

  double eps_;
};

Field<P> eps() { return {"eps", &P::eps, rule::finite(0)}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, eps());
  return std::make_shared<MaskIou>(p, label);
}

}  // namespace
}  // namespace masks

NodePtr make_node(const MaskIouParams& params) {
  return entry_point("MaskIou", [&] { return masks::make(params, "MaskIou"); });
}

[[gnu::cold]] OperatorSchema mask_iou_schema() {
  const DialectOf<MaskIouParams> ultralytics{
      .dialect = Dialect::ultralytics,
      .operator_names = {"mask_iou"},
      .attributes = {{"eps", masks::eps(), {.fallback = 1e-7}}},
      .make = masks::make};
  return {.name = "MaskIou",
          .dialects = {ultralytics},
          .example = {Dialect::ultralytics, {.boxes = 300}}};
}

}  // namespace roikit
