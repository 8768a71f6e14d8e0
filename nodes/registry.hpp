// The list of operators.
#pragma once

#include "runtime/schema.hpp"

namespace roikit {

const std::vector<OperatorSchema>& registry();

/// By roikit's name for it, or by an engine's.
const OperatorSchema& find_operator(std::string_view name);

}  // namespace roikit
