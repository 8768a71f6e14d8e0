// DeformableAttention and its gradient: their nodes and their schemas.
#include "nodes/sampling/kernels.hpp"
#include "runtime/backward.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

using P = DeformableAttentionParams;
using sampling::Pass;

std::vector<Port> inputs_of(const P& p, Pass pass) {
  std::vector<Port> ports;
  if (pass == Pass::backward) ports.push_back({"grad_y", PortRole::values});
  ports.push_back({.name = "value", .role = PortRole::values, .bound_axes = {3}});
  ports.push_back({"shapes", p.has_starts ? PortRole::integers : PortRole::sizes});
  if (p.has_starts) ports.push_back({"starts", PortRole::integers});
  ports.push_back({"locations", PortRole::reals});
  ports.push_back({"weights", PortRole::reals});
  return ports;
}

Shape shape_of_y(const P& p, Views inputs) {
  const Shape& value = inputs[0].shape();
  const int64_t queries = inputs[inputs.size() - 1].shape()[1];
  if (p.keeps_heads) return {value[0], queries, value[2], value[3]};
  return {value[0], queries, value[2] * value[3]};
}

// The map is the largest level, and the boxes are the queries. Each further level is half as wide.
std::vector<ExampleInput> example_of(const P& p, const ExampleSizes& sizes) {
  using Holds = ExampleInput::Holds;
  const std::vector<int> shares =
      p.points_per_level.empty() ? std::vector{4, 4, 4, 4} : p.points_per_level;
  std::vector<double> sides, starts, levels;
  int64_t height = sizes.map[2], width = sizes.map[3], pixels = 0, points = 0;
  for (const int share : shares) {
    const auto h = static_cast<double>(height), w = static_cast<double>(width);
    sides.insert(sides.end(), {h, w});
    levels.insert(levels.end(), {h, w, static_cast<double>(share)});
    starts.push_back(static_cast<double>(pixels));
    pixels += height * width;
    points += share;
    height = ceil_div(height, 2);
    width = ceil_div(width, 2);
  }
  constexpr int64_t usual_heads = 8;
  const int64_t images = sizes.map[0], count = std::ssize(shares);
  const int64_t heads = sizes.map[1] % usual_heads == 0 ? usual_heads : 1;
  std::vector<int64_t> weights{images, sizes.boxes, heads, p.has_starts ? count : points};
  if (p.has_starts) weights.push_back(points / count);
  std::vector<int64_t> locations = weights;
  locations.push_back(2);

  std::vector<ExampleInput> inputs{
      {.shape = {images, pixels, heads, sizes.map[1] / heads}},
      {.shape = {count, 2}, .holds = Holds::integers, .numbers = sides}};
  if (p.has_starts)
    inputs.push_back({.shape = {count}, .holds = Holds::integers, .numbers = starts});
  inputs.push_back({.shape = locations, .holds = Holds::locations, .numbers = levels});
  inputs.push_back({.shape = weights, .holds = Holds::deltas});
  return inputs;
}

// `passes` is the work in units of the forward node's.
double cost_of(const PrimitiveDesc& desc, Isa isa, Pass pass, double passes) {
  constexpr double nanoseconds = 0.3;  // for a channel of a point, with AVX2
  const double work = passes * static_cast<double>(desc.input_shapes.back().elements()) *
                      static_cast<double>(desc.input_shapes[pass == Pass::forward ? 0 : 1][3]);
  if (desc.device != Device::cpu) return device_cost(desc.device, work);
  return 1 + work * nanoseconds * jit::traits_of(isa).relative_time / 1e3;
}

class AttentionBackward final : public Operator {
 public:
  AttentionBackward(P params, const std::string& label)
      : Operator("DeformableAttentionBackward", inputs_of(params, Pass::backward),
                 {{"grad_value", PortRole::values},
                  {"grad_locations", PortRole::reals},
                  {"grad_weights", PortRole::reals}},
                 label),
        params_(std::move(params)) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    std::vector<ExampleInput> inputs = example_of(params_, sizes);
    const std::array<TensorView, 2> ends{TensorView(nullptr, TensorDesc{inputs.front().shape}),
                                         TensorView(nullptr, TensorDesc{inputs.back().shape})};
    inputs.insert(inputs.begin(), {.shape = shape_of_y(params_, ends)});
    return inputs;
  }

 private:
  static constexpr std::string_view in_fixed_point = "fixed_point_cuda";

  // The input that an output is the gradient of.
  std::size_t input_for(std::size_t port) const {
    return port == 0 ? 1 : inputs().size() - 3 + port;
  }

  void check(Views given) const override {
    const Views forward = sampling::after_the_gradient(given);
    sampling::check_shapes(params_, forward);
    if (const Shape y = shape_of_y(params_, forward); given[0].shape() != y)
      fail("grad_y has shape {}; must be {}, as the output", to_string(given[0].shape()),
           to_string(y));
  }

  Shape output_shape(std::size_t port, Views given) const override {
    return given[input_for(port)].shape();
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return desc.inputs[input_for(port)].type;
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    std::vector<Implementation> on_cuda{cuda_implementation(ROIKIT_IF_CUDA(
        sampling::make_cuda_backward(params, sampling::Sums::fixed_point, own_label)))};
    on_cuda[0].name = in_fixed_point;
    if (!params_.deterministic) {
      on_cuda.push_back(cuda_implementation(
          ROIKIT_IF_CUDA(sampling::make_cuda_backward(params, sampling::Sums::floats, own_label))));
    }
    const auto make = [this](Isa isa, const PrimitiveDesc& desc) {
      return isa == Isa::ref ? sampling::make_reference(params_, Pass::backward)
                             : sampling::make_jit_backward(params_, isa, desc);
    };
    return cpu_implementations(VectorCode::generated, make, on_cuda);
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return cost_of(desc, isa, Pass::backward, desc.implementation == in_fixed_point ? 12 : 3);
  }

  P params_;
};

class Attention final : public Operator {
 public:
  Attention(P params, const std::string& label)
      : Operator("DeformableAttention", inputs_of(params, Pass::forward), {{"y", PortRole::values}},
                 label),
        params_(std::move(params)) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return example_of(params_, sizes);
  }

  NodePtr backward(const std::string& its_label) const override {
    return std::make_shared<AttentionBackward>(params_, its_label);
  }

  // Of `value`, only the pixels that some point reads.
  int64_t needed_bytes(Views given, DataType precision) const override {
    const sampling::Problem p = sampling::Problem::of(params_, given).read_levels();
    std::vector<bool> is_read(p.images * p.pixels * p.heads);
    for (int64_t i = 0; i < p.rows() * p.points; ++i) {
      const int64_t row = i / p.points, image = row / p.heads / p.queries;
      for (const int32_t pixel :
           p.point<float>(p.levels, row, static_cast<int>(i % p.points)).pixels) {
        if (pixel >= 0) is_read[(image * p.pixels + pixel) * p.heads + row % p.heads] = true;
      }
    }
    const int64_t unread = std::count(is_read.begin(), is_read.end(), false);
    return Operator::needed_bytes(given, precision) -
           unread * p.channels * static_cast<int64_t>(size_of(precision));
  }

 private:
  void check(Views given) const override { sampling::check_shapes(params_, given); }
  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return shape_of_y(params_, given);
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    const auto make = [this](Isa isa, const PrimitiveDesc& desc) {
      return isa == Isa::ref ? sampling::make_reference(params_, Pass::forward)
                             : sampling::make_jit_forward(params_, isa, desc);
    };
    return cpu_implementations(
        VectorCode::generated, make,
        {cuda_implementation(ROIKIT_IF_CUDA(sampling::make_cuda_forward(params, own_label)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    return cost_of(desc, isa, Pass::forward, 1);
  }

  P params_;
};

Field<P> points_per_level() {
  return {"points_per_level", &P::points_per_level,
          rule::whole(0, sampling::max_points).list(0, sampling::max_levels)};
}

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, points_per_level(),
               Field<P>{"nan_from", &P::nan_from, rule::up_to(P::NanFrom::weights_and_locations)});
  if (p.has_starts && (p.discrete || !p.points_per_level.empty()))
    fail("{} is set; it needs has_starts to be false",
         p.discrete ? "discrete" : "points_per_level");
  return std::make_shared<Attention>(p, label);
}

}  // namespace

NodePtr make_node(const DeformableAttentionParams& params) {
  return entry_point("DeformableAttention", [&] { return make(params, "DeformableAttention"); });
}

[[gnu::cold]] OperatorSchema deformable_attention_schema() {
  const AttributeOf<P> nan_from{
      "nan_from",
      choice(&P::nan_from, {{"nothing", P::NanFrom::nothing},
                            {"weights", P::NanFrom::weights},
                            {"weights_and_locations", P::NanFrom::weights_and_locations}}),
      {.optional = true}};
  const AttributeOf<P> deterministic{"deterministic", &P::deterministic, {.optional = true}};
  const DialectOf<P> mmcv{
      .dialect = Dialect::mmcv,
      .operator_names = {"MultiScaleDeformableAttention", "MMCVMultiScaleDeformableAttention"},
      .attributes = {nan_from, deterministic},
      .ignored = {"im2col_step"},
      .make = make};
  const DialectOf<P> tensorrt{.dialect = Dialect::tensorrt,
                              .operator_names = {"MultiscaleDeformableAttnPlugin_TRT"},
                              .fixed = {.keeps_heads = true},
                              .attributes = {nan_from, deterministic},
                              .make = make};
  const DialectOf<P> rtdetr{
      .dialect = Dialect::rtdetr,
      .fixed = {.has_starts = false},
      .attributes = {{"num_points_list", points_per_level(), {.optional = true}},
                     {"method",
                      choice(&P::discrete, {{"default", false}, {"discrete", true}}),
                      {.fallback = "default"}},
                     nan_from,
                     deterministic},
      .make = make};
  return {
      .name = "DeformableAttention",
      .dialects = {mmcv, tensorrt, rtdetr},
      .example = {.dialect = Dialect::mmcv, .sizes = {.map = {1, 256, 100, 152}, .boxes = 300}}};
}

[[gnu::cold]] OperatorSchema deformable_attention_backward_schema() {
  return backward_of(deformable_attention_schema(), "DeformableAttentionBackward");
}

}  // namespace roikit
