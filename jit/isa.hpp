// Which instruction sets this process may use.
#pragma once

#include <string>
#include <vector>

#include "roikit/types.hpp"

namespace roikit::jit {

/// f32 lanes in a vector.
constexpr int vector_lanes(Isa isa) { return isa == Isa::avx512 ? 16 : 8; }

/// Why generated code for `isa` cannot run under the caller's `cap`; empty if it can.
std::string why_not(Isa isa, Isa cap = Isa::avx512);

/// Whether AVX512_BF16's conversion is there.
bool has_native_bf16();

std::string cpu_name();
std::vector<std::string> cpu_features();

}  // namespace roikit::jit
