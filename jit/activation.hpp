// The element-wise kernel: each element gets the sigmoid, exp or zero, by a repeating pattern.
#pragma once

#include <cstdint>

#include "jit/code.hpp"
#include "roikit/types.hpp"

namespace roikit::jit {

enum class Activation : std::int8_t { sigmoid = 0, zero = 1, exp = -1 };

struct ActivationArgs {
  /// The most elements that the kernel takes in one step.
  static constexpr int longest_step = 64;

  const void* src;
  void* dst;           ///< May be `src`.
  std::int64_t count;  ///< Whole vectors, and at least one.
  /// Element i gets `pattern[(phase + i) % period]`. The period is at least `longest_step`, and the
  /// pattern goes on for that much after it.
  const Activation* pattern;
  std::int64_t period, phase;
  std::int64_t only_sigmoids;  ///< Nonzero if the pattern has nothing else, as in most planes.
  std::int64_t stream;         ///< Nonzero for streaming stores, to an aligned `dst`.
};

Function<ActivationArgs> make_activation(Isa isa, DataType type);

}  // namespace roikit::jit
