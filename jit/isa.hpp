// Which instruction sets this process may use.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "roikit/types.hpp"

namespace roikit::jit {

/// What code and cost estimates need to know of an instruction set.
struct IsaTraits {
  int lanes;    ///< f32 values in a vector.
  Isa implies;  ///< The next lesser one, which a CPU with this one has too.
  /// The time that vector code takes, beside AVX2's. Wider vectors gain less than their width,
  /// since much of the time goes to the caches.
  double relative_time;
  bool has_lane_masks;  ///< Without them, a partial vector is pieced together.
};

constexpr IsaTraits traits_of(Isa isa) {
  switch (isa) {
    case Isa::avx2:
      return {.lanes = 8, .implies = Isa::ref, .relative_time = 1, .has_lane_masks = false};
    case Isa::avx512:
      return {.lanes = 16, .implies = Isa::avx2, .relative_time = 0.7, .has_lane_masks = true};
    case Isa::ref:
    case Isa::best: break;
  }
  return {.lanes = 1, .implies = Isa::ref, .relative_time = 10, .has_lane_masks = false};
}

/// Those that have vector kernels, best first.
inline constexpr std::array vector_isas{Isa::avx512, Isa::avx2};

constexpr int vector_lanes(Isa isa) { return traits_of(isa).lanes; }

/// Whether code for `isa` stays within `cap`.
constexpr bool is_within(Isa isa, Isa cap) {
  if (cap == Isa::best || cap == isa) return true;
  return cap != Isa::ref && is_within(isa, traits_of(cap).implies);
}

/// Generated code also needs pages that it can run from.
enum class VectorCode { generated, compiled };

/// Why such code for `isa` cannot run under the caller's `cap`; empty if it can.
std::string why_not(Isa isa, Isa cap = Isa::best, VectorCode code = VectorCode::generated);

/// Whether AVX512_BF16's conversion is there.
bool has_native_bf16();

std::string cpu_name();
std::vector<std::string> cpu_features();

}  // namespace roikit::jit
