#include "nodes/pooling/backward/ports.hpp"

#include "base/limits.hpp"

namespace roikit {
namespace {

constexpr int map_rank = 4;

// The forward call's inputs.
struct ForwardInputs {
  std::array<TensorView, 3> views;
  std::size_t count;

  ForwardInputs(const PoolSignature& forward, const TensorView& x, Views inputs)
      : views{x, inputs[1], inputs[2]},
        count(forward.boxes == BoxFormat::separate_indices ? 3 : 2) {}
  Views all() const { return {views.data(), count}; }
};

}  // namespace

std::vector<Port> BackwardSignature::input_ports() const {
  std::vector<Port> ports = forward.input_ports();
  ports[0].name = "grad_y";
  if (takes_argmax) ports.push_back({"argmax", PortRole::integers});
  ports.push_back({pyramid ? "x_shapes" : "x_shape", PortRole::sizes});
  return ports;
}

std::vector<Port> BackwardSignature::output_ports() const {
  if (!pyramid) return {{"grad_x"}};
  std::vector<Port> ports;
  ports.reserve(levels());
  for (int level = 0; level < levels(); ++level) ports.push_back({fmt::format("grad_x{}", level)});
  return ports;
}

void BackwardSignature::check(Views inputs) const {
  const Shape &grad_y = inputs[0].shape(), &sizes = inputs.back().shape();
  check_feature_map("grad_y", grad_y);
  const Shape x{1, (forward.depth > 0 ? forward.depth : grad_y[1]) * forward.shape.group_count(), 1,
                1};
  forward.check(ForwardInputs(forward, {nullptr, {x}}, inputs).all());
  if (const Shape y = forward.output_shape(inputs[1].shape()[0], x[1]); grad_y != y)
    fail("grad_y has shape {}; must have the output's, {}", to_string(grad_y), to_string(y));
  if (takes_argmax && inputs[inputs.size() - 2].shape() != grad_y) {
    fail("argmax has shape {}; must have grad_y's, {}",
         to_string(inputs[inputs.size() - 2].shape()), to_string(grad_y));
  }
  if (pyramid && sizes != Shape{levels(), map_rank})
    fail("x_shapes has shape {}; must be [{}, 4], a row for each scale", to_string(sizes),
         levels());
  if (!pyramid && sizes != Shape{map_rank})
    fail("x_shape has shape {}; must be [4], for N, C, H and W", to_string(sizes));
}

Shape BackwardSignature::map_shape(Views inputs, int level) const {
  const TensorView& sizes = inputs.back();
  const auto size = [&](int row, int axis) {
    return load_integer(sizes.data(), sizes.type(), row * map_rank + axis);
  };
  const std::string_view port = pyramid ? "x_shapes" : "x_shape";
  const Shape x = within(port, [&] {
    return Shape{size(level, 0), size(level, 1), size(level, 2), size(level, 3)};
  });
  const int64_t channels = inputs[0].shape()[1] * forward.shape.group_count();
  const int64_t batch = forward.boxes == BoxFormat::no_index ? 1 : size(0, 0);
  if (x[0] != batch || x[1] != channels)
    fail("{} holds {}; for this grad_y it must be [{}, {}, H, W]", port, to_string(x), batch,
         channels);
  within(port, [&] { forward.check(ForwardInputs(forward, {nullptr, {x}}, inputs).all()); });
  return x;
}

PoolProblem BackwardSignature::problem(Views inputs, int level, Views outputs) const {
  const TensorView x =
      outputs.empty() ? TensorView(nullptr, {map_shape(inputs, level)}) : outputs[level];
  return forward.problem(ForwardInputs(forward, x, inputs).all(), {inputs[0]});
}

void BackwardKernel::check_values(Views inputs) const {
  const PoolProblem p = signature_.problem(inputs, 0);
  const int64_t live = live_rows(p);
  if (!signature_.takes_argmax) return;
  const Places places(inputs);
  for (int64_t row = 0; row < live; ++row) {
    for (int64_t i = 0; i < places.of_a_box; ++i) {
      if (const int64_t place = places.at(row, i); place < -1 || place >= p.map_pixels())
        refuse({Fault::argmax, row, place, p.map_pixels()});
    }
  }
}

PoolProblem BackwardKernel::problem_of(const Call& call, int level,
                                       const signed char* levels) const {
  PoolProblem p = signature_.problem(call.inputs, level, call.outputs);
  p.levels = signature_.pyramid ? levels : nullptr;
  p.level = level;
  return p;
}

void BackwardKernel::assign_levels(const Call& call, signed char* levels) const {
  if (!signature_.pyramid) return;
  const PoolProblem p = problem_of(call, 0, levels);
  with_arithmetic(p.type, [&](auto zero) {
    for (int64_t row = 0; row < p.boxes; ++row)
      assign_level<decltype(zero)>(*signature_.pyramid, p, row, levels, nullptr);
  });
}

}  // namespace roikit
