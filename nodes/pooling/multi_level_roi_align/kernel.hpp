// MultiLevelRoiAlign's kernel: one RoiAlign kernel a level, each of which pools its own boxes
// straight into their rows of the output.
#pragma once

#include "nodes/pooling/multi_level_roi_align/levels.hpp"
#include "nodes/pooling/ports.hpp"
#include "runtime/backend.hpp"

namespace roikit {

class PyramidKernel final : public Kernel {
 public:
  PyramidKernel(const LevelRule& rule, std::vector<std::unique_ptr<PoolKernel>> levels)
      : rule_(rule), levels_(std::move(levels)) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    std::size_t most = 0;
    for (std::size_t level = 0; level < levels_.size(); ++level)
      most = std::max(most, levels_[level]->scratch_bytes({inputs[level + 1], inputs[0]}, threads));
    return own_bytes(inputs) + most;
  }

  void check_values(Views inputs) const override {
    levels_[0]->check_values({inputs[1], inputs[0]});
  }

  void execute(const Call& call) const override {
    auto* assigned = reinterpret_cast<signed char*>(call.scratch);
    const auto problem = [&](int level) {
      PoolProblem p = levels_[level]->signature().problem({call.inputs[level + 1], call.inputs[0]},
                                                          call.outputs);
      p.levels = assigned;
      p.level = level;
      return p;
    };
    const PoolProblem first = problem(0);
    void* copy = call.outputs.size() > 1 ? call.outputs[1].data() : nullptr;
    if (call.context.device() == Device::cpu) {
      check_values(call.inputs);
      with_arithmetic(first.type, [&](auto zero) {
        for (int64_t row = 0; row < first.boxes; ++row)
          assign_level<decltype(zero)>(rule_, first, row, assigned, copy);
      });
    } else if constexpr (with_cuda) {
      assign_levels_on_cuda(call, rule_, first, assigned, copy);
    }
    for (int level = 0; level < rule_.levels; ++level) {
      levels_[level]->run({.context = call.context,
                           .threads = call.threads,
                           .scratch = call.scratch + own_bytes(call.inputs)},
                          problem(level));
    }
  }

 private:
  static std::size_t own_bytes(Views inputs) { return round_up(inputs[0].shape()[0], cache_line); }

  LevelRule rule_;
  std::vector<std::unique_ptr<PoolKernel>> levels_;
};

}  // namespace roikit
