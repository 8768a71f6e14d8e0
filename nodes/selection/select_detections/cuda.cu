// SelectDetections's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/select_detections/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<SelectTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
