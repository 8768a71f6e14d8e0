// GenerateProposals's CUDA kernels.
#include "nodes/selection/cuda/selection.cuh"
#include "nodes/selection/generate_proposals/task.hpp"

namespace roikit {

template std::unique_ptr<Kernel> make_cuda_selection(const TaskSource<ProposalTask>&, std::size_t,
                                                     const std::string&);

}  // namespace roikit
