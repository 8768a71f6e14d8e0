// Compiles one piece of vector code for each ISA, behind the same run-time check as generated code.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <type_traits>

#include "base/fail.hpp"
#include "roikit/types.hpp"

namespace roikit {

template <int bytes>
using VectorBytes = std::integral_constant<int, bytes>;

/// A bit for each lane of the vector at `values` that is `least` or more.
[[gnu::target("avx2")]] inline std::uint32_t at_least_mask(VectorBytes<32> /*width*/,
                                                           const float* values, float least) {
  return _mm256_movemask_ps(
      _mm256_cmp_ps(_mm256_loadu_ps(values), _mm256_set1_ps(least), _CMP_GE_OQ));
}
[[gnu::target("avx512f")]] inline std::uint32_t at_least_mask(VectorBytes<64> /*width*/,
                                                              const float* values, float least) {
  return _mm512_cmp_ps_mask(_mm512_loadu_ps(values), _mm512_set1_ps(least), _CMP_GE_OQ);
}

template <class Body>
[[gnu::target("avx2,fma,f16c"), gnu::flatten]] void run_as_avx2(const Body& body) {
  body(VectorBytes<32>());
}

template <class Body>
[[gnu::target("avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512dq"), gnu::flatten]] void
run_as_avx512(const Body& body) {
  body(VectorBytes<64>());
}

/// The same from inside such code, for a rare path that would take registers from its loop.
template <int bytes, class Body>
[[gnu::noinline]] void run_apart(VectorBytes<bytes> /*width*/, const Body& body) {
  if constexpr (bytes == 32) {
    run_as_avx2(body);
  } else {
    run_as_avx512(body);
  }
}

/// Inlines `body(bytes in a vector)`, and all that it calls, into a function for `isa`. Whatever is
/// not inlined stays baseline code, so no wide instruction can leak into a shared function.
template <class Body>
void run_as(Isa isa, const Body& body) {
  switch (isa) {
    case Isa::avx2: return run_as_avx2(body);
    case Isa::avx512: return run_as_avx512(body);
    case Isa::ref:
    case Isa::best: break;
  }
  fail("internal error: there is no vector code for ISA {}", name(isa));
}

}  // namespace roikit
