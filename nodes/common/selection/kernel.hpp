// The kernel of every selecting operator, on either device.
#pragma once

#include "nodes/common/carver.hpp"
#include "nodes/common/selection/plan.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// Makes a call's task, and refuses bad values. With no outputs only its plan counts.
template <class Task>
using MakeTask = std::function<Task(Views inputs, Views outputs)>;

/// `Runner<Task>` is CpuSelection or its like on the GPU.
template <template <class> class Runner, class Task>
class SelectionKernel final : public Kernel {
 public:
  /// `before` checks a call, and may enqueue work.
  SelectionKernel(Isa isa, MakeTask<Task> make, std::function<void(const Call&)> before = {})
      : isa_(isa), make_(std::move(make)), before_(std::move(before)) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    Carver carver;
    const Task task = make_(inputs, {});
    if constexpr (Gated<Task>) {
      carver.take<int>(task.lists_with_ends());
      const auto gate = task.gate();
      [[maybe_unused]] const Runner<std::remove_const_t<decltype(gate)>> runner(isa_, gate, carver,
                                                                                threads);
    }
    [[maybe_unused]] const Runner<Task> runner(isa_, task, carver, threads);
    return static_cast<std::size_t>(carver.used());
  }

  void execute(const Call& call) const override {
    Task task = make_(call.inputs, call.outputs);
    if (before_) before_(call);
    Carver carver(call.scratch);
    if constexpr (Gated<Task>) {
      int* live = carver.take<int>(task.lists_with_ends());
      if (task.lists_with_ends() > 0) {
        Runner<Task>::find_ends(call.context, task, live);
        task.live = live;
      }
      const auto gate = task.gate();
      task.gated = Runner<std::remove_const_t<decltype(gate)>>(isa_, gate, carver, call.threads)
                       .select(call.context);
    }
    Runner<Task> runner(isa_, task, carver, call.threads);
    runner.select(call.context);
    runner.write();
  }

 private:
  Isa isa_;
  MakeTask<Task> make_;
  std::function<void(const Call&)> before_;
};

/// The operator's cuda.cu instantiates this. Inputs after the first `device_inputs` are on the
/// host.
template <class Task>
std::unique_ptr<Kernel> make_cuda_selection(const MakeTask<Task>& make, std::size_t device_inputs);

}  // namespace roikit
