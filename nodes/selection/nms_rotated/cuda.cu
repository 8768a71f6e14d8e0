// NmsRotated's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/nms_rotated/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<NmsRotatedTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
