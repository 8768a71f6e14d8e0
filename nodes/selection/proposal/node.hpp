// The node of Proposal from one map, as its schema sees it.
#pragma once

#include "roikit/stages.hpp"

namespace roikit {

/// Each parameter has been checked by itself.
NodePtr make_map_proposal(const ProposalParams& params, const std::string& label);

}  // namespace roikit
