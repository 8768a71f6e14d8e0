// NmsRotated's CUDA kernels.
#include "nodes/common/selection/cuda/selection.cuh"
#include "nodes/nms_rotated/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const MakeTask<NmsRotatedTask>&, std::size_t);

}  // namespace roikit
