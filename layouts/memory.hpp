// Host allocation.
#pragma once

#include <cstddef>
#include <memory>

namespace roikit {

/// Uninitialised and aligned to a cache line. Failure is an Error.
std::shared_ptr<void> allocate(std::size_t bytes);

}  // namespace roikit
