#include <dlfcn.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/elements.hpp"
#include "layouts/strides.hpp"
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

Tensor reordered(const Tensor& from, DataType type, Layout layout, Isa isa) {
  const Primitive primitive = make_reorder(from.desc(), type, layout, {.max_isa = isa});
  const Guarded source(from, Guard::after), target(primitive.output_desc(0, {from}));
  cases::poison_padding(source);
  Context context;
  primitive.execute(context, {source}, {target});
  return target.copy();
}

void check_all_reorders(const Shape& shape, Isa isa) {
  for (const DataType from_type : all_precisions) {
    const Tensor planar = converted(normal(shape), from_type, Layout::ncsp);
    for (const DataType type : all_precisions) {
      for (const Layout layout : all_layouts) {
        const Tensor want = converted(planar, type, layout);
        for (const Layout from_layout : all_layouts) {
          const Tensor from = converted(planar, from_type, from_layout);
          ASSERT_TRUE(same_bits(reordered(from, type, layout, isa), want))
              << to_string(from.desc()) << " to " << to_string(want.desc());
        }
      }
    }
  }
}

TEST(Layouts, PutElementsWhereTheirNamesSay) {
  const Tensor x = counting({1, 3, 1, 2});
  EXPECT_EQ(values_of(converted(x, DataType::f32, Layout::nspc)),
            (std::vector<float>{0, 2, 4, 1, 3, 5}));
  const Tensor blocked = converted(x, DataType::f32, Layout::nChw8c);
  EXPECT_EQ(std::vector(blocked.data<float>(), blocked.data<float>() + 16),
            (std::vector<float>{0, 2, 4, 0, 0, 0, 0, 0, 1, 3, 5, 0, 0, 0, 0, 0}));
  EXPECT_EQ((TensorDesc{{2, 17, 3, 5}, DataType::bf16, Layout::nChw16c}.bytes()), 2U * 32 * 15 * 2);
}

TEST(Precisions, RoundToNearestEven) {
  EXPECT_EQ(to_bf16(1 + 0x1p-8F), 0x3f80);
  EXPECT_EQ(to_bf16(1 + 0x3p-8F), 0x3f82);
  EXPECT_EQ(to_bf16(0x1p-133F), 1);
  EXPECT_EQ(to_f16(1 + 0x1p-11F), 0x3c00);
  EXPECT_EQ(to_f16(1 + 0x3p-11F), 0x3c02);
  EXPECT_EQ(to_f16(65519), 0x7bff);
  EXPECT_EQ(to_f16(65520), 0x7c00);
  EXPECT_EQ(to_f16(0x1p-24F), 1);
  EXPECT_TRUE(std::isnan(from_bf16(to_bf16(std::bit_cast<float>(0x7f800001)))));
}

TEST_P(CpuSweep, ReordersBetweenAnyTwoFormats) {
  for (const Shape& shape :
       {Shape{2, 1, 3, 3}, Shape{1, 3, 5, 7}, Shape{2, 8, 1, 1}, Shape{1, 13, 2, 3},
        Shape{1, 16, 4, 4}, Shape{2, 25, 3, 7}, Shape{1, 70, 1, 17}}) {
    check_all_reorders(shape, GetParam().isa);
  }
}

// Every 16-bit value, and the ties between them.
void check_conversions(DataType type, Isa isa) {
  std::vector<float> values;
  for (uint32_t high = 0; high < 1U << 16; ++high) {
    for (const uint32_t low : {0x0000, 0x1000, 0x3001, 0x8000}) {
      values.push_back(std::bit_cast<float>(high << 16 | low));
    }
  }
  const Tensor wide = tensor_of({std::ssize(values)}, values);
  EXPECT_TRUE(
      same_bits(reordered(wide, type, Layout::ncsp, isa), converted(wide, type, Layout::ncsp)));
  const Tensor narrow({{1 << 16}, type});
  std::iota(narrow.data<uint16_t>(), narrow.data<uint16_t>() + (1 << 16), 0);
  EXPECT_TRUE(same_bits(reordered(narrow, DataType::f32, Layout::ncsp, isa),
                        converted(narrow, DataType::f32, Layout::ncsp)));
}

TEST_P(CpuSweep, ConvertsBf16) { check_conversions(DataType::bf16, GetParam().isa); }
// Bochs cannot run this one: its vcvtps2ph rounds 2^-25 up, where real CPUs round to even.
TEST_P(CpuSweep, ConvertsF16) { check_conversions(DataType::f16, GetParam().isa); }

TEST(Reorder, TakesTensorsOfManyTiles) {
  for (const Shape& shape : {Shape{2, 150, 33, 67}, Shape{1, 3, 300, 310}, Shape{40, 40, 7, 7}}) {
    check_all_reorders(shape, Isa::avx512);
  }
}

TEST(Reorder, RefusesWhatHasNoLayout) {
  EXPECT_REFUSED(make_reorder({{4, 5}}, DataType::f32, Layout::nspc), "from", "[4, 5]",
                 "[N, C, H, W]");
  EXPECT_REFUSED(make_reorder({{4, 5}}, DataType::i32, Layout::ncsp), "i32");
}

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Reorder, RunsOneDnnWithoutOpenMpThreads) {
  if (system_info().onednn.empty() || system_info().isa == Isa::ref) GTEST_SKIP() << "no oneDNN";
  const auto set_threads =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  if (set_threads != nullptr) set_threads(5);
  const Tensor planar = normal({2, 32, 150, 161});
  const Tensor blocked = converted(planar, DataType::f32, Layout::nChw8c);
  const std::ptrdiff_t before = thread_count();
  for (const auto& [from, want] : {std::pair(planar, blocked), std::pair(blocked, planar)}) {
    const Primitive primitive = make_reorder(from.desc(), want.type(), want.layout());
    EXPECT_EQ(primitive.name(), "onednn");
    const Guarded got(want.desc());
    Context context = Context::with_threads(1);
    primitive.execute(context, {from}, {got});
    EXPECT_TRUE(same_bits(got, want));
    EXPECT_EQ(thread_count(), before);

    // The map's size stays free.
    const Tensor small = converted(normal({1, 32, 3, 3}), from.type(), from.layout());
    const Guarded other(primitive.output_desc(0, {small}));
    primitive.execute(context, {small}, {other});
    EXPECT_TRUE(same_bits(other, converted(small, want.type(), want.layout())));
  }
}

}  // namespace
}  // namespace roikit::test
