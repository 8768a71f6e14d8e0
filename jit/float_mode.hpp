// Results must not depend on the rounding and flush-to-zero modes that a host left on a thread.
#pragma once

#include <xmmintrin.h>

#include <cfenv>

#include "base/fail.hpp"

namespace roikit {

/// Sets the default modes for as long as it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (rounding_ != FE_TONEAREST) std::fesetround(FE_TONEAREST);
    if (vector_mode_differs()) _mm_setcsr(default_vector_mode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (rounding_ != FE_TONEAREST) std::fesetround(rounding_);
    if (rounding_ != FE_TONEAREST || vector_mode_differs()) _mm_setcsr(vector_mode_);
  }

 private:
  // MXCSR as a process starts with it, and its bits that only record what has happened.
  static constexpr unsigned default_vector_mode = 0x1f80, status_flags = 0x3f;
  bool vector_mode_differs() const { return (vector_mode_ & ~status_flags) != default_vector_mode; }

  unsigned vector_mode_ = _mm_getcsr();
  int rounding_ = std::fegetround();  // the x87 unit's, which the C library reads numbers by
};

/// The frame of a public function: `body` runs in the default modes, and `label` opens its errors.
template <class Body>
decltype(auto) entry_point(std::string_view label, Body&& body) {
  const DefaultFloatMode mode;
  return within(label, body);
}

}  // namespace roikit
