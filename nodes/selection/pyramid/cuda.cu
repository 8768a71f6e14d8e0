// The CUDA kernels of the stages that read a pyramid.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/cuda/shortlists.cuh"
#include "nodes/selection/pyramid/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<SigmoidTask>&, std::size_t,
                                                     const std::string&);
template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<SsdTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
