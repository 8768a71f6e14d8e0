// The CUDA kernels of Proposal from one map.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/cuda/shortlists.cuh"
#include "nodes/selection/proposal/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<MapProposalTask>&,
                                                     std::size_t, const std::string&);

}  // namespace roikit
