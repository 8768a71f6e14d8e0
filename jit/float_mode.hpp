// Results must not depend on the rounding and flush-to-zero modes that a host left on a thread.
#pragma once

#include "base/fail.hpp"

namespace roikit {

/// Sets the default modes for as long as it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
  unsigned vector_mode_;  // the caller's, of the vector unit
  int rounding_;          // the caller's, which the C library reads numbers by
};

/// The frame of a public function: `body` runs in the default modes, and `label` opens its errors.
template <class Body>
decltype(auto) entry_point(std::string_view label, Body&& body) {
  const DefaultFloatMode mode;
  return within(label, body);
}

}  // namespace roikit
