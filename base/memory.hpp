// Host allocation.
#pragma once

#include <cstddef>
#include <memory>

#include "roikit/tensor.hpp"

namespace roikit {

/// Of an output, and of any tensor that a file holds or asks for.
constexpr std::int64_t max_stored_elements = std::int64_t{1} << 36;
void check_stored_size(std::string_view what, const Shape& shape);

/// Uninitialised and aligned to a cache line. Failure is an Error.
std::shared_ptr<void> allocate(std::size_t bytes);

}  // namespace roikit
