// ROIKIT_VERBOSE=1 reports on standard error what ran, and why something faster did not.
#pragma once

#include <cstdlib>
#include <string_view>

namespace roikit {

inline bool verbose() {
  static const bool on = [] {
    const char* text = std::getenv("ROIKIT_VERBOSE");
    return text != nullptr && *text != '\0' && std::string_view(text) != "0";
  }();
  return on;
}

}  // namespace roikit
