#include "base/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace roikit {

void check_stored_size(std::string_view what, const Shape& shape) {
  if (shape.elements() > max_stored_elements)
    fail("{} has shape {}; the limit is 2^36 elements", what, to_string(shape));
}

std::shared_ptr<void> allocate(std::size_t bytes) {
  // Pooling jumps across megabytes, which small pages' address translation cannot keep up with.
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool large = bytes >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : cache_line, std::max<std::size_t>(bytes, 1)) !=
      0) {
    fail_as(ErrorKind::out_of_memory, "cannot allocate {} bytes", bytes);
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);  // a hint, so a refusal does not matter
  return {memory, [](void* p) { std::free(p); }};
}

}  // namespace roikit
