// How far a result may be from a case's expected one, when the case does not say.
#pragma once

#include "perf/cases/case.hpp"

namespace roikit::cases {

/// What docs/limits.md promises for this operator on such planar inputs.
Tolerance promised_tolerance(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace roikit::cases
