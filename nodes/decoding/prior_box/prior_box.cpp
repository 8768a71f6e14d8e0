// The node of PriorBox and PriorBoxClustered.
#include "nodes/decoding/prior_box/prior_box.hpp"

#include "base/limits.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

using Step = PriorBoxParams::Step;

class PriorBox final : public Operator {
 public:
  PriorBox(const std::string& op, PriorBoxParams params, const std::string& label)
      : Operator(op, {{"output_size", PortRole::sizes}, {"image_size", PortRole::sizes}},
                 {{"priors", PortRole::values}}, label),
        params_(std::move(params)) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    const auto pair = [&](double stride) {
      return ExampleInput{.shape = {2},
                          .holds = ExampleInput::Holds::integers,
                          .numbers = {stride * static_cast<double>(sizes.map[2]),
                                      stride * static_cast<double>(sizes.map[3])}};
    };
    return {pair(1), pair(8)};
  }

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
    return cpu_implementations(VectorCode::compiled,
                               [this](Isa isa, const PrimitiveDesc& desc) {
                                 return make_prior_kernel(isa, desc.precision, params_);
                               },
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

template <class Real>
PriorGridOf<Real> grid_of(const PriorBoxParams& p, Views inputs) {
  const auto read = [&](std::size_t port, int axis, std::string_view what, int64_t most) {
    const int64_t size = load_integer(inputs[port].data(), inputs[port].type(), axis);
    check_range(what, size, 1, most);
    return size;
  };
  const int64_t rows = read(0, 0, "output_size[0]", max_map_side),
                columns = read(0, 1, "output_size[1]", max_map_side);
  const auto height = static_cast<Real>(read(1, 0, "image_size[0]", INT32_MAX));
  const auto width = static_cast<Real>(read(1, 1, "image_size[1]", INT32_MAX));
  const Real unit = p.step == Step::relative ? height : 1;
  Real step_x = p.step_x * unit, step_y = p.step_y * unit;
  if (p.step == Step::automatic || p.step == Step::height_ratio) {
    step_y = height / static_cast<Real>(rows);
    step_x = p.step == Step::automatic ? width / static_cast<Real>(columns) : step_y;
  }
  return {.cells = {columns, rows},
          .priors = std::ssize(p.priors),
          .image = {width, height},
          .step = {step_x, step_y},
          .size_unit = p.relative_sizes ? height : 1,
          .clip = p.clip,
          .normalized = p.normalized,
          .variance = {p.variance[0], p.variance[1], p.variance[2], p.variance[3]}};
}

template PriorGridOf<float> grid_of(const PriorBoxParams&, Views);
template PriorGridOf<double> grid_of(const PriorBoxParams&, Views);

NodePtr make_prior_box(const std::string& op, const PriorBoxParams& p, const std::string& label) {
  check_range("the number of priors in a cell", std::ssize(p.priors), 1, max_priors);
  const Rule finite = rule::finite().list();
  for (const Prior& one : p.priors) {
    finite.check("a size, offset or shift of priors",
                 std::array<double, 6>{one.width, one.height, one.offset_x, one.offset_y,
                                       one.shift_x, one.shift_y});
  }
  finite.check("variance", std::vector<double>(p.variance.begin(), p.variance.end()));
  using P = PriorBoxParams;
  check_fields(p, Field<P>{"step", &P::step, rule::up_to(Step::height_ratio)},
               Field<P>{"clip", &P::clip, rule::up_to(P::Clip::all)},
               Field<P>{"step_x", &P::step_x, rule::finite()},
               Field<P>{"step_y", &P::step_y, rule::finite()});
  return std::make_shared<PriorBox>(op, p, label);
}

NodePtr make_node(const PriorBoxParams& params) {
  return entry_point("PriorBox", [&] { return make_prior_box("PriorBox", params, {}); });
}

}  // namespace roikit
