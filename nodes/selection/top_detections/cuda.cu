// TopDetections' CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/top_detections/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<TopTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
