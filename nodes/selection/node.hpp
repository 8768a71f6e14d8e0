// The base of the selecting operators' nodes.
#pragma once

#include "base/limits.hpp"
#include "nodes/selection/cpu.hpp"
#include "nodes/selection/kernel.hpp"
#include "nodes/selection/workspace.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit {

inline Reals reals_of(const TensorView& view) { return {view.data(), view.type()}; }

/// The data of an output, or null when a task is made for its plan alone.
template <class T>
T* data_of(Views outputs, std::size_t port) {
  return outputs.empty() ? nullptr : outputs[port].data<T>();
}

/// Every operator takes an IoU threshold above 1, which suppresses nothing.
inline Rule iou_rule() { return rule::at_least(0); }

/// The type of an output of indices or counts.
template <class Params>
Field<Params> index_type_by_name(DataType Params::*member) {
  return choice(member, {{"i64", DataType::i64}, {"i32", DataType::i32}});
}

inline void check_index_type(std::string_view what, DataType type) {
  if (!is_index(type)) fail("{} is {}; must be i32 or i64", what, name(type));
}

/// Refuses a tensor whose shape is not `wanted`, in which -1 stands for any size.
inline void check_shape(std::string_view port, const Shape& shape, List<int64_t> wanted,
                        std::string_view rule) {
  const auto fits = [](int64_t size, int64_t want) { return want < 0 || size == want; };
  if (!std::equal(shape.begin(), shape.end(), wanted.begin(), wanted.end(), fits))
    fail("{} has shape {}; must be {}", port, to_string(shape), rule);
}

/// Candidates are counted in 32 bits, and lists in a GPU's grid.
inline void check_score_count(std::string_view port, const Shape& scores, int64_t lists) {
  if (scores.elements() > INT32_MAX || lists > 1 << 24) {
    fail("{} has shape {}; the limits are 2^31 - 1 scores, and 2^24 pairs of an image and a class",
         port, to_string(scores));
  }
}

/// What an operator's reference must have room for. `reference::Workspace` explains them.
struct ReferenceSizes {
  int64_t candidates, walked, kept;
};

/// The operator declares `reference::run(params, inputs, outputs, workspace)`: itself in plain
/// loops.
template <class Task, class Params>
class SelectionNode : public Operator {
 protected:
  SelectionNode(Params params, std::string op, std::vector<Port> inputs, std::vector<Port> outputs,
                std::string label)
      : Operator(std::move(op), std::move(inputs), std::move(outputs), std::move(label)),
        params_(std::move(params)) {}

  virtual Task task(Views inputs, Views outputs) const = 0;
  /// Refuses bad values in the inputs that stay on the host.
  virtual void check_settings(Views /*inputs*/) const {}
  virtual ReferenceSizes reference_sizes(const Selection& plan) const {
    return {.candidates = (plan.by_score ? plan.lists : plan.lists_a_unit) * plan.candidates,
            .walked = plan.walked,
            .kept = plan.lists_a_unit > 1 ? plan.walked : plan.kept};
  }

  const Params params_;

 private:
  template <class Real>
  class Reference final : public Kernel {
   public:
    explicit Reference(const SelectionNode& node) : node_(node) {}

    std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
      Carver carver;
      workspace(carver, inputs);
      return static_cast<std::size_t>(carver.used());
    }
    void check_values(Views inputs) const override { node_.check_settings(inputs); }
    void execute(const Call& call) const override {
      check_values(call.inputs);
      Carver carver(call.scratch);
      reference::Workspace<Real> room = workspace(carver, call.inputs);
      room.filler = call.filler;
      run(node_.params_, call.inputs, call.outputs, room);
    }

   private:
    // It takes only sizes from the plan.
    reference::Workspace<Real> workspace(Carver& carver, Views inputs) const {
      const ReferenceSizes sizes = node_.reference_sizes(node_.task(inputs, {}).plan);
      return {carver, sizes.candidates, sizes.walked, sizes.kept};
    }

    const SelectionNode& node_;
  };

  std::vector<Implementation> implementations() const override {
    const TaskSource<Task> source{
        .make = [this](Views inputs, Views outputs) { return task(inputs, outputs); },
        .check = [this](Views inputs) { check_settings(inputs); },
        .may_skip_filler = outputs()[0].counted_by >= 0};
    // Those that stay on the host come last.
    const auto first_on_host = std::ranges::find_if(inputs(), stays_on_host, &Port::role);
    [[maybe_unused]] const std::size_t on_device =
        first_on_host == inputs().end() ? SIZE_MAX : first_on_host - inputs().begin();
    [[maybe_unused]] const std::string own_label = label();
    return cpu_implementations(
        VectorCode::compiled,
        [this, source](Isa isa, const PrimitiveDesc& desc) -> std::unique_ptr<Kernel> {
          if (desc.precision == DataType::f64) return std::make_unique<Reference<double>>(*this);
          if (isa == Isa::ref) return std::make_unique<Reference<float>>(*this);
          return std::make_unique<SelectionKernel<CpuSelection, Task>>(isa, source);
        },
        {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_selection(source, on_device, own_label)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const auto scores = static_cast<double>(
        desc.input_shapes[std::min<std::size_t>(1, desc.inputs.size() - 1)].elements());
    const double walked = std::min(scores, 5000.0);
    if (desc.device != Device::cpu) return 30 + walked / 50 + scores / 1e5;
    return 1 + (walked / 10 + scores / 5e3) * jit::traits_of(isa).relative_time;
  }
};

}  // namespace roikit
