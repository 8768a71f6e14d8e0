// One call of a node on PyTorch's tensors.
#pragma once

#include "plugins/torch/tensor.hpp"
#include "roikit/error.hpp"
#include "runtime/host/primitive_cache.hpp"

namespace roikit::torch {

struct Request {
  std::span<const Handle> inputs;
  std::span<const std::int64_t> map_shapes{};  ///< Of a gradient: four sizes for each map.
  bool channels_last = false;                  ///< How the output maps lie.
  bool optional_outputs = false;
  /// A drop-in leaves to its engine what roikit has only plain loops for.
  bool declines_the_reference = false;
};

/// Gives the outputs that the dialect's engine has, cut to their counts.
std::vector<Tensor> call(const host::PrimitiveCache& cache, const Request& request);

/// Why this thread's last call was refused before anything ran. It is empty if the call ran, or
/// failed in a way that its engine would too.
std::string& why_declined();

/// Notes an Error of an input or an attribute as `why_declined`, and passes it on.
template <class Body>
decltype(auto) declining(const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::device)
      why_declined() = error.what();
    throw;
  }
}

/// PyTorch turns any exception of a plugin into a RuntimeError. So the message of one that is about
/// bad input is also kept, for Python to know it by.
std::string& last_refusal();
[[noreturn]] void raise(const Error& error);

}  // namespace roikit::torch
