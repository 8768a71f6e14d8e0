// Transposes a small tile in registers, for code that `run_as` compiles.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace roikit {

constexpr int tile_side = 8;

/// The steps are from one row to the next, in floats.
[[gnu::target("avx2")]] inline void transpose_tile(const float* from, std::int64_t from_step,
                                                   float* to, std::int64_t to_step) {
  // Rows k and k + 4 are loaded into one vector, so that no shuffle has to cross its halves.
  for (int column = 0; column < tile_side; column += 4) {
    __m256 rows[4];
    for (int k = 0; k < 4; ++k)
      rows[k] =
          _mm256_loadu2_m128(from + (k + 4) * from_step + column, from + k * from_step + column);
    const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]),
                 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]),
                 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    constexpr int first_pairs = 0x44, second_pairs = 0xee;
    _mm256_storeu_ps(to + column * to_step, _mm256_shuffle_ps(low01, low23, first_pairs));
    _mm256_storeu_ps(to + (column + 1) * to_step, _mm256_shuffle_ps(low01, low23, second_pairs));
    _mm256_storeu_ps(to + (column + 2) * to_step, _mm256_shuffle_ps(high01, high23, first_pairs));
    _mm256_storeu_ps(to + (column + 3) * to_step, _mm256_shuffle_ps(high01, high23, second_pairs));
  }
}

}  // namespace roikit
