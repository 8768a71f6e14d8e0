#include "tests/support/guarded.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "perf/cases/trial.hpp"

namespace roikit::test {

Guarded::Guarded(const TensorDesc& desc, Guard guard) {
  constexpr int64_t page = 4096;
  const auto bytes = static_cast<int64_t>(desc.bytes());
  const int64_t usable = round_up(bytes, page), all = usable + 2 * page;
  void* pages = mmap(nullptr, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  pages_.reset(pages, [all](void* start) { munmap(start, all); });
  char* first = static_cast<char*>(pages) + page;
  if (usable > 0 && mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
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

testing::AssertionResult same_bits(const TensorView& a, const TensorView& b) {
  if (a.desc() != b.desc()) {
    return testing::AssertionFailure() << to_string(a.desc()) << " is not " << to_string(b.desc());
  }
  const auto *first = a.data<uint16_t>(), *last = first + a.desc().bytes() / 2;
  const auto [in_a, in_b] = std::mismatch(first, last, b.data<uint16_t>());
  if (in_a == last) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << fmt::format("16-bit word {} of {} is {:#x}, not {:#x}", in_a - first,
                        to_string(a.desc()), *in_a, *in_b);
}

bool is_untouched(const Guarded& tensor) {
  const auto* bytes = tensor.data<unsigned char>();
  return std::all_of(bytes, bytes + tensor.desc().bytes(), [](auto byte) { return byte == 0xff; });
}

}  // namespace roikit::test
