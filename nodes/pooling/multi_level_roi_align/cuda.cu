// Assigns levels on the GPU. RoiAlign's kernels do the pooling.
#include "nodes/pooling/multi_level_roi_align/levels.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace {

constexpr int threads = 64;

__global__ void assign_levels(const __grid_constant__ LevelRule rule, const PoolProblem problem,
                              signed char* levels, void* copy) {
  cuda::for_threads(problem.boxes,
                    [&](int64_t row) { assign_level(rule, problem, row, levels, copy); });
}

}  // namespace

void assign_levels_on_cuda(const Call& call, const LevelRule& rule, const PoolProblem& problem,
                           signed char* levels, void* copy) {
  cuda::launch(assign_levels, cuda::Stream::of(call), {ceil_div(problem.boxes, threads), threads},
               rule, problem, levels, copy);
}

}  // namespace roikit
