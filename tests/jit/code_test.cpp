#include "jit/code.hpp"

#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>

#include "jit/isa.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

std::size_t emit_return(void* buffer, std::size_t /*capacity*/) {
  std::memset(buffer, 0xc3, 1);
  return 1;
}

// As /proc spells them, for example `r-x`.
std::string permissions(const void* address) {
  std::ifstream maps("/proc/self/maps");
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  for (std::string range, flags, rest; maps >> range >> flags && std::getline(maps, rest);) {
    if (std::stoull(range, nullptr, 16) <= at &&
        at < std::stoull(range.substr(range.find('-') + 1), nullptr, 16)) {
      return flags.substr(0, 3);
    }
  }
  return "unmapped";
}

TEST(Code, IsNeverWritableAndExecutableAtOnce) {
  const jit::Code code([](void* buffer, std::size_t capacity) {
    EXPECT_EQ(permissions(buffer), "rw-");
    return emit_return(buffer, capacity);
  });
  EXPECT_EQ(permissions(code.entry()), "r-x");
}

TEST(CodeCache, EmitsOnceForManyThreads) {
  std::atomic<int> emitted = 0;
  const jit::Emit emit = [&](void* buffer, std::size_t capacity) {
    ++emitted;
    return emit_return(buffer, capacity);
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100; ++i) jit::cached_code("shared_" + std::to_string(i), emit);
    });
  }
  threads.clear();
  EXPECT_EQ(emitted, 100);
}

TEST(CodeCache, IsBoundedButSparesCodeInUse) {
  const std::weak_ptr dropped = jit::cached_code("dropped", emit_return);
  const auto held = jit::cached_code("held", emit_return);
  for (std::size_t i = 0; i < jit::cache_capacity; ++i) {
    jit::cached_code("filler_" + std::to_string(i), emit_return);
  }
  EXPECT_TRUE(dropped.expired());
  EXPECT_EQ(permissions(held->entry()), "r-x");
}

class IsaCap : public testing::Test {
 protected:
  void TearDown() override { unsetenv("ROIKIT_MAX_ISA"); }

  static std::string best(Isa cap) {
    return make_node(RoiPoolParams{})
        ->prepare({{{1, 64, 9, 9}}, {{30, 5}}}, {.max_isa = cap})
        .name();
  }
};

TEST_F(IsaCap, ComesFromTheOptions) {
  const Isa widest = system_info().isa;
  EXPECT_EQ(best(Isa::avx512), widest == Isa::ref ? "ref" : "jit_" + std::string(name(widest)));
  EXPECT_EQ(best(Isa::avx2), widest == Isa::ref ? "ref" : "jit_avx2");
  EXPECT_EQ(best(Isa::ref), "ref");
}

TEST_F(IsaCap, ComesFromTheEnvironment) {
  setenv("ROIKIT_MAX_ISA", "ref", 1);
  EXPECT_EQ(best(Isa::avx512), "ref");
  setenv("ROIKIT_MAX_ISA", "avx3", 1);
  EXPECT_REFUSED(best(Isa::avx512), "ROIKIT_MAX_ISA", "avx3", "avx2");
}

}  // namespace
}  // namespace roikit::test
