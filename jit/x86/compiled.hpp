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

/// The same for bf16 or f16 values, as many as the vector holds in f32.
template <DataType type>
[[gnu::target("avx2,f16c")]] std::uint32_t at_least_mask(VectorBytes<32> /*width*/,
                                                         const std::uint16_t* values, float least) {
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(values));
  const __m256 wide = type == DataType::f16
                          ? _mm256_cvtph_ps(bits)
                          : _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
  return _mm256_movemask_ps(_mm256_cmp_ps(wide, _mm256_set1_ps(least), _CMP_GE_OQ));
}
template <DataType type>
[[gnu::target("avx512f")]] std::uint32_t at_least_mask(VectorBytes<64> /*width*/,
                                                       const std::uint16_t* values, float least) {
  // GCC 12 warns of the undefined vector in the forms that have no mask.
  constexpr __mmask16 all = 0xffff;
  const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values));
  const __m512 wide = type == DataType::f16 ? _mm512_maskz_cvtph_ps(all, bits)
                                            : _mm512_castsi512_ps(_mm512_maskz_slli_epi32(
                                                  all, _mm512_maskz_cvtepu16_epi32(all, bits), 16));
  return _mm512_cmp_ps_mask(wide, _mm512_set1_ps(least), _CMP_GE_OQ);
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
