#include "tests/support/allocations.hpp"

#include <cstdlib>
#include <new>

int& roikit::test::allocation_count() {
  thread_local int count = 0;
  return count;
}

// The library's aligned buffers are counted too, since each has a shared pointer.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++roikit::test::allocation_count();
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
