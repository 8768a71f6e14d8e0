// Match: its node and its schema.
#include "base/limits.hpp"
#include "nodes/selection/match/rule.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

using P = MatchParams;

class Match final : public Operator {
 public:
  Match(const P& params, const std::string& label)
      : Operator("Match", {{"truths", PortRole::boxes}, {"anchors", PortRole::boxes}},
                 {{.name = "matches", .role = PortRole::integers, .rows_of = 1}}, label),
        params_(params) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int64_t truths = 60;  // a crowded picture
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
      if (shape.rank() != 2 || shape[1] != 4 || shape[0] < 1 || shape[0] > max_boxes) {
        fail("{} has shape {}; must be [boxes, 4], with from 1 to {} boxes", input(i).name,
             to_string(shape), max_boxes);
      }
    }
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return {given[1].shape()[0]};
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    return cpu_implementations(
        VectorCode::compiled,
        [this](Isa isa, const PrimitiveDesc&) { return match::make_cpu_kernel(params_, isa); },
        {cuda_implementation(ROIKIT_IF_CUDA(match::make_cuda_kernel(params, own_label)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    constexpr double nanoseconds_a_pair = 0.4;  // with AVX2
    const auto pairs = static_cast<double>(desc.input_shapes[0][0] * desc.input_shapes[1][0]);
    if (desc.device != Device::cpu) return device_cost(desc.device, pairs);
    return 1 + pairs * nanoseconds_a_pair * jit::traits_of(isa).relative_time / 1e3;
  }

  P params_;
};

Field<P> high() { return {"high_threshold", &P::high_threshold, rule::finite()}; }
Field<P> low() { return {"low_threshold", &P::low_threshold, rule::finite()}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, high(), low(),
               Field<P>{"rescue", &P::rescue, rule::up_to(P::Rescue::first_best)});
  if (p.low_threshold > p.high_threshold) {
    fail("low_threshold is {}; must be at most high_threshold, {}", p.low_threshold,
         p.high_threshold);
  }
  return std::make_shared<Match>(p, label);
}

// Two flags choose the rescue, as torchvision has two classes.
Field<P> flag_for(P::Rescue rescue) {
  return {rule::flag(), [rescue](P& p, Numbers flag) {
            if (flag[0] == 0) return;
            if (p.rescue != P::Rescue::none)
              fail("ssd and allow_low_quality_matches are both on; at most one may be");
            p.rescue = rescue;
          }};
}

}  // namespace

NodePtr make_node(const MatchParams& params) {
  return entry_point("Match", [&] { return make(params, "Match"); });
}

[[gnu::cold]] OperatorSchema match_schema() {
  const Field<P> both{rule::finite(), [](P& p, Numbers threshold) {
                        p.high_threshold = p.low_threshold = static_cast<float>(threshold[0]);
                      }};
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .operator_names = {"Matcher"},
      .attributes = {{"high_threshold", both, {.example = 0.7}},
                     {"low_threshold", low(), {.optional = true, .example = 0.3}},
                     {"allow_low_quality_matches",
                      flag_for(P::Rescue::low_quality),
                      {.fallback = false, .example = true}},
                     {"ssd", flag_for(P::Rescue::first_best), {.fallback = false}}},
      .make = make};
  return {.name = "Match",
          .dialects = {torchvision},
          .example = {.dialect = Dialect::torchvision, .sizes = {.boxes = 200000}}};
}

}  // namespace roikit
