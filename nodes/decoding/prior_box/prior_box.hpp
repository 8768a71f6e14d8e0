// PriorBox and PriorBoxClustered, as the other files of this folder see them.
#pragma once

#include "nodes/decoding/prior_box/geometry.hpp"
#include "roikit/node.hpp"

namespace roikit {

constexpr int64_t max_priors = 1 << 16;  ///< In a cell.

NodePtr make_prior_box(const std::string& op, const PriorBoxParams& params,
                       const std::string& label);

/// Reads the two sizes, and refuses bad ones.
template <class Real = float>
PriorGridOf<Real> grid_of(const PriorBoxParams& params, Views inputs);

std::unique_ptr<Kernel> make_prior_kernel(Isa isa, DataType precision,
                                          const PriorBoxParams& params);

std::unique_ptr<Kernel> make_cuda_priors(const PriorBoxParams& params);

}  // namespace roikit
