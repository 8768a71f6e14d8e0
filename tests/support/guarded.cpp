#include "tests/support/guarded.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "jit/base/arithmetic.hpp"
#include "src/cases/trial.hpp"

namespace roikit::test {

Guarded::Guarded(const TensorDesc& desc, Guard guard) {
  constexpr int64_t page = 4096;
  const auto bytes = static_cast<int64_t>(desc.bytes());
  const int64_t usable = round_up(bytes, page), all = usable + 2 * page;
  void* pages = mmap(nullptr, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  pages_.reset(pages, [all](void* start) { munmap(start, all); });
  char* first = static_cast<char*>(pages) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  TensorView::operator=({guard == Guard::before ? first : first + usable - bytes, desc});
  cases::poison(*this);
}

Guarded::Guarded(const TensorView& original, Guard guard) : Guarded(original.desc(), guard) {
  std::memcpy(data(), original.data(), desc().bytes());
}

Tensor Guarded::copy() const {
  Tensor tensor(desc());
  std::memcpy(tensor.data(), data(), desc().bytes());
  return tensor;
}

bool same_bits(const TensorView& a, const TensorView& b) {
  return a.desc() == b.desc() && std::memcmp(a.data(), b.data(), a.desc().bytes()) == 0;
}

bool is_untouched(const Guarded& tensor) {
  const auto* bytes = tensor.data<unsigned char>();
  return std::all_of(bytes, bytes + tensor.desc().bytes(), [](auto byte) { return byte == 0xff; });
}

}  // namespace roikit::test
