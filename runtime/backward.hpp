// A gradient node is an operator of its own, with the dialects and attributes of its forward one.
#pragma once

#include "runtime/schema.hpp"

namespace roikit {

/// Its nodes are what `Operator::backward` gives for those of `forward`.
OperatorSchema backward_of(OperatorSchema forward, std::string_view name);

}  // namespace roikit
