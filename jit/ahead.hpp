// Memory that a kernel fetches into the cache as it goes, for whoever needs it next.
#pragma once

#include <cstdint>

namespace roikit::jit {

/// With each bin the kernel fetches as many bytes as a bin has in f32, and advances by `step`. The
/// address need not be valid.
struct Ahead {
  std::intptr_t address = 0;
  std::int64_t step = 0;
};

}  // namespace roikit::jit
