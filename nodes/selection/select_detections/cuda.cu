// SelectDetections's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/select_detections/oriented_walk.cuh"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<SelectTask>&, std::size_t,
                                                     const std::string&);
template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<OrientedTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
