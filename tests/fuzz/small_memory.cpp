// Tensors and scratch over a few megabytes fail to allocate. That keeps each input quick, and puts
// the handling of such failures to the test.
#include <cerrno>
#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names
extern "C" int __real_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes);
extern "C" int __wrap_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) {
  return bytes > (std::size_t{2} << 20) ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)
