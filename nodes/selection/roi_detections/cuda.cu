// RoiDetections' CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/roi_detections/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<RoiDetectionTask>&,
                                                     std::size_t, const std::string&);

}  // namespace roikit
