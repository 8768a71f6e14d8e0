// Looks a name up in a list, and helps the user who misspelt it.
#pragma once

#include <cstddef>
#include <string_view>

#include "roikit/types.hpp"

namespace roikit {

/// The place of `text` in `known`. If it is not there, the Error names `what`, the nearest known
/// name and all the others.
std::size_t find_name(std::string_view what, std::string_view text, List<std::string_view> known);

}  // namespace roikit
