// The kernel of every selecting operator, on either device.
#pragma once

#include "base/carver.hpp"
#include "nodes/selection/plan.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// What a kernel needs of its node.
template <class Task>
struct TaskSource {
  /// Makes a call's task, and refuses bad settings. With no outputs only its plan counts.
  std::function<Task(Views inputs, Views outputs)> make;
  /// Refuses those settings alone.
  std::function<void(Views inputs)> check;
  bool may_skip_filler;  ///< Whether a caller that cuts outputs to their count never sees it.
};

/// `Runner<Task>` is CpuSelection or its like on the GPU.
template <template <class> class Runner, class Task>
class SelectionKernel final : public Kernel {
 public:
  /// `before` checks a call.
  SelectionKernel(Isa isa, TaskSource<Task> source, std::function<void(const Call&)> before = {})
      : isa_(isa), source_(std::move(source)), before_(std::move(before)) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    Carver carver;
    Task task = source_.make(inputs, {});
    [[maybe_unused]] const typename Runner<Task>::FirstStep first_step(isa_, task, carver, threads);
    if constexpr (Gated<Task>) {
      carver.take<int>(task.lists_with_ends());
      const auto gate = task.gate();
      [[maybe_unused]] const Runner<std::remove_const_t<decltype(gate)>> runner(isa_, gate, carver,
                                                                                threads);
    }
    [[maybe_unused]] const Runner<Task> runner(isa_, task, carver, threads);
    return static_cast<std::size_t>(carver.used());
  }

  void check_values(Views inputs) const override { source_.check(inputs); }

  void execute(const Call& call) const override {
    Task task = source_.make(call.inputs, call.outputs);
    task.plan.fills = call.filler == Filler::written || !source_.may_skip_filler;
    if (before_) before_(call);
    Runner<Task>::refuse_bad_values(call.context, task);
    Carver carver(call.scratch);
    typename Runner<Task>::FirstStep(isa_, task, carver, call.threads).run(call.context);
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
  TaskSource<Task> source_;
  std::function<void(const Call&)> before_;
};

/// The operator's cuda.cu instantiates this. Inputs after the first `device_inputs` are on the
/// host.
template <class Task>
std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<Task>& source,
                                            std::size_t device_inputs, const std::string& label);

}  // namespace roikit
