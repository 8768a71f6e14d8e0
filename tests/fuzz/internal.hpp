// Tells the library's own faults from its refusals.
#pragma once

#include <string_view>

#include "roikit/error.hpp"

namespace roikit::test {

/// A refusal may quote the input, and a fuzzer soon learns to put the words there.
inline bool is_internal(const Error& error, std::string_view input) {
  return std::string_view(error.what()).find("internal error: the") != std::string_view::npos &&
         input.find("error") == std::string_view::npos;
}

}  // namespace roikit::test
