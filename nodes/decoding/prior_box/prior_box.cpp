// The node of PriorBox and PriorBoxClustered.
#include "nodes/decoding/prior_box/prior_box.hpp"

#include "base/limits.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

using Step = PriorBoxParams::Step;

class PriorBox final : public Operator {
 public:
  PriorBox(const std::string& op, PriorBoxParams params, const std::string& label)
      : Operator(op, {{"output_size", PortRole::sizes}, {"image_size", PortRole::sizes}},
                 {{"priors", PortRole::values}}, label),
        params_(std::move(params)) {}

 private:
  void check(Views given) const override {
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].shape() != Shape{2}) {
        fail("{} has shape {}; must be [2], a height and a width", inputs()[i].name,
             to_string(given[i].shape()));
      }
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    const int64_t size = 4 * grid_of(params_, given).boxes();
    return params_.batch_axis ? Shape{1, 2, size} : Shape{2, size};
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const PriorBoxParams* params = &params_;
    return cpu_implementations(
        VectorCode::compiled,
        [this](Isa isa, const PrimitiveDesc&) { return make_prior_kernel(isa, params_); },
        {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_priors(*params)))});
  }

  // The grid's size is a value, which a descriptor does not know: this is for 32 by 32 cells.
  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    if (desc.device != Device::cpu) return device_cost(desc.device, 0);
    return static_cast<double>(params_.priors.size()) * (isa == Isa::ref ? 20 : 1);
  }

  PriorBoxParams params_;
};

}  // namespace

PriorGrid grid_of(const PriorBoxParams& p, Views inputs) {
  const auto read = [&](std::size_t port, int axis, std::string_view what, int64_t most) {
    const int64_t size = load_integer(inputs[port].data(), inputs[port].type(), axis);
    check_range(what, size, 1, most);
    return size;
  };
  const int64_t rows = read(0, 0, "output_size[0]", max_map_side),
                columns = read(0, 1, "output_size[1]", max_map_side);
  const auto height = static_cast<float>(read(1, 0, "image_size[0]", INT32_MAX));
  const auto width = static_cast<float>(read(1, 1, "image_size[1]", INT32_MAX));
  const float unit = p.step == Step::relative ? height : 1;
  float step_x = p.step_x * unit, step_y = p.step_y * unit;
  if (p.step == Step::automatic || p.step == Step::height_ratio) {
    step_y = height / static_cast<float>(rows);
    step_x = p.step == Step::automatic ? width / static_cast<float>(columns) : step_y;
  }
  return {{columns, rows},
          std::ssize(p.priors),
          {width, height},
          {step_x, step_y},
          p.relative_sizes ? height : 1,
          p.clip,
          p.normalized,
          {p.variance[0], p.variance[1], p.variance[2], p.variance[3]}};
}

NodePtr make_prior_box(const std::string& op, const PriorBoxParams& p, const std::string& label) {
  check_range("the number of priors in a cell", std::ssize(p.priors), 1, max_priors);
  for (const Prior& prior : p.priors) {
    for (const float v : {prior.width, prior.height, prior.offset_x, prior.offset_y, prior.shift_x,
                          prior.shift_y}) {
      check_finite("a size, offset or shift of priors", v);
    }
  }
  check_enum("step", p.step, Step::height_ratio);
  check_enum("clip", p.clip, PriorBoxParams::Clip::all);
  check_finite("step_x", p.step_x);
  check_finite("step_y", p.step_y);
  for (const float variance : p.variance) check_finite("variance", variance);
  return std::make_shared<PriorBox>(op, p, label);
}

NodePtr make_node(const PriorBoxParams& params) {
  return entry_point("PriorBox", [&] { return make_prior_box("PriorBox", params, {}); });
}

}  // namespace roikit
