// DetectionOutput's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/detection_output/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<DetectionTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
