// Which operators this build has. CMake writes operators.inc from nodes/operators.cmake.
#pragma once

#include <string_view>

namespace roikit {

[[noreturn]] void refuse_left_out(std::string_view op);

namespace is_built {

#define ROIKIT_OPERATOR(name, schema, built) inline constexpr bool name = built;
#include "operators.inc"
#undef ROIKIT_OPERATOR

}  // namespace is_built
}  // namespace roikit
