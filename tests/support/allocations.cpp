#include "tests/support/allocations.hpp"

#include <cstdlib>
#include <new>

int& roikit::test::allocation_count() {
  thread_local int count = 0;
  return count;
}

// The library's aligned buffers are counted too, since each has a shared pointer.
void* operator new(std::size_t bytes) {
  ++roikit::test::allocation_count();
  if (void* memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
