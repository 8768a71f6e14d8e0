// The base of the selecting operators' nodes.
#pragma once

#include "nodes/common/limits.hpp"
#include "nodes/common/operator.hpp"
#include "nodes/common/selection/cpu.hpp"
#include "nodes/common/selection/kernel.hpp"

namespace roikit {

inline Reals reals_of(const TensorView& view) { return {view.data(), view.type()}; }

/// The data of an output, or null when a task is made for its plan alone.
template <class T>
T* data_of(Views outputs, std::size_t port) {
  return outputs.empty() ? nullptr : outputs[port].data<T>();
}

inline void check_iou_threshold(std::string_view what, double value) {
  if (!(value >= 0)) fail("{} is {}; must be 0 or more", what, value);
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

template <class Task>
class SelectionNode : public Operator {
 protected:
  using Operator::Operator;

  virtual Task task(Views inputs, Views outputs) const = 0;

 private:
  std::vector<Implementation> implementations() const override {
    const MakeTask<Task> make = [this](Views inputs, Views outputs) {
      return task(inputs, outputs);
    };
    [[maybe_unused]] const std::size_t on_device =
        std::count_if(inputs().begin(), inputs().end(),
                      [](const Port& port) { return !stays_on_host(port.role); });
    return cpu_implementations(
        VectorCode::compiled,
        [make](Isa isa, const PrimitiveDesc&) {
          return std::make_unique<SelectionKernel<CpuSelection, Task>>(isa, make);
        },
        {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_selection(make, on_device)))});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const auto scores = static_cast<double>(
        desc.input_shapes[std::min<std::size_t>(1, desc.inputs.size() - 1)].elements());
    const double walked = std::min(scores, 5000.0);
    if (desc.device != Device::cpu) return 30 + walked / 50 + scores / 1e5;
    return 1 + (walked / 10 + scores / 5e3) * (isa == Isa::ref ? 10 : isa == Isa::avx2 ? 1 : 0.9);
  }
};

}  // namespace roikit
