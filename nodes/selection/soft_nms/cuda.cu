// SoftNms's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/soft_nms/walk.cuh"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<SoftNmsTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
