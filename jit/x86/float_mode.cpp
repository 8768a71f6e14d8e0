#include "jit/float_mode.hpp"

#include <xmmintrin.h>

#include <cfenv>

namespace roikit {
namespace {

// MXCSR as a process starts with it, and its bits that only record what has happened.
constexpr unsigned default_vector_mode = 0x1f80, status_flags = 0x3f;

bool is_default(unsigned vector_mode) {
  return (vector_mode & ~status_flags) == default_vector_mode;
}

}  // namespace

DefaultFloatMode::DefaultFloatMode() : vector_mode_(_mm_getcsr()), rounding_(std::fegetround()) {
  if (rounding_ != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  if (!is_default(vector_mode_)) _mm_setcsr(default_vector_mode);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (rounding_ != FE_TONEAREST) std::fesetround(rounding_);
  if (rounding_ != FE_TONEAREST || !is_default(vector_mode_)) _mm_setcsr(vector_mode_);
}

}  // namespace roikit
