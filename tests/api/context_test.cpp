// Threads, scratch, and what stays free after a primitive is created.
#include <xmmintrin.h>

#include <thread>

#include "roikit/tbb.hpp"
#include "src/cases/compare.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

class Pooling : public testing::Test {
 protected:
  Tensor pooled(Context& context) const { return pooled(context, x, rois); }
  Tensor pooled(Context& context, const TensorView& map, const TensorView& boxes) const {
    const Guarded y(primitive.output_desc(0, {map, boxes}));
    primitive.execute(context, {map, boxes}, {y});
    return y.copy();
  }

  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 5}});
  const Tensor x = normal({2, 40, 30, 30}), rois = random_rois(x.shape(), 200);
  const Primitive primitive = node->prepare({x.desc(), rois.desc()});
  Context serial = Context::with_threads(1);
  const Tensor want = pooled(serial);
};

TEST_F(Pooling, RunsInTheHostsArena) {
  tbb::task_arena arena(1);
  Context current, bound = make_context(arena);
  EXPECT_EQ(arena.execute([&] { return current.threads(); }), 1);
  EXPECT_EQ(bound.threads(), 1);
  EXPECT_TRUE(same_bits(arena.execute([&] { return pooled(current); }), want));
  EXPECT_TRUE(same_bits(pooled(bound), want));
}

TEST_F(Pooling, RunsOnTheHostsThreads) {
  int loops = 0;
  Context context = Context::with_executor(
      [&](int count, Task task) {
        ++loops;
        std::vector<std::jthread> threads(count);
        for (int i = 0; i < count; ++i) threads[i] = std::jthread(task, i);
      },
      4);
  EXPECT_TRUE(same_bits(pooled(context), want));
  EXPECT_GT(loops, 0);
}

TEST_F(Pooling, ServesManyThreadsAtOnce) {
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Context context;
      for (int i = 0; i < 5; ++i) EXPECT_TRUE(same_bits(pooled(context), want));
    });
  }
}

TEST_F(Pooling, IgnoresAndRestoresTheHostsRoundingMode) {
  const unsigned before = _mm_getcsr(), odd = before | _MM_ROUND_TOWARD_ZERO | _MM_FLUSH_ZERO_ON;
  _mm_setcsr(odd);
  const Tensor got = pooled(serial);
  const unsigned after = _mm_getcsr();
  _mm_setcsr(before);
  EXPECT_TRUE(same_bits(got, want));
  EXPECT_EQ(after, odd);
}

TEST_F(Pooling, RefusesTooLittleLentScratch) {
  if (primitive.name() == "ref") GTEST_SKIP() << "the reference needs no scratch";
  std::vector<char> memory(primitive.scratch_bytes(serial, {x, rois}));
  serial.use_scratch(memory.data(), memory.size() - 1);
  EXPECT_REFUSED(pooled(serial), "scratch", std::to_string(memory.size()));
  serial.use_scratch(nullptr, 0);
  EXPECT_TRUE(same_bits(pooled(serial), want));
}

TEST_F(Pooling, LeavesBatchMapSizeAndBoxCountFree) {
  for (const Shape& shape : {Shape{1, 40, 2, 3}, Shape{5, 40, 70, 41}}) {
    const Inputs inputs{normal(shape), awkward_rois(shape)};
    EXPECT_EQ(
        cases::difference(pooled(serial, inputs[0], inputs[1]),
                          cases::reference_outputs(*node, inputs, DataType::f32, 1)[0], {2e-5, 0}),
        "");
  }
  EXPECT_REFUSED(pooled(serial, normal({2, 41, 30, 30}), rois), "x", "41", "40 channels");
}

TEST_F(Pooling, GivesZerosPastTheCount) {
  int64_t count = 3;
  rois.data<float>()[5 * count] = 99;  // never read
  std::vector<float> expected = values_of(want);
  std::fill(expected.begin() + count * 40 * 25, expected.end(), 0.F);
  EXPECT_EQ(values_of(pooled(serial, x, rois.counted(&count))), expected);
  count = 201;
  EXPECT_REFUSED(pooled(serial, x, rois.counted(&count)), "count", "201", "[0, 200]");
}

TEST_F(Pooling, ListsDescriptorsBestFirst) {
  const auto descs = node->descriptors({x.desc(), rois.desc()}, {.device = Device::cpu});
  EXPECT_EQ(descs.size(), 4U * 4 * 3 * (1 + static_cast<int>(system_info().isa)));
  EXPECT_TRUE(
      std::is_sorted(descs.begin(), descs.end(), [](auto& a, auto& b) { return a.cost < b.cost; }));
  EXPECT_EQ(descs.back().implementation, "ref");
  PrimitiveDesc forged = descs.front();
  forged.implementation = "jit_avx1024";
  EXPECT_REFUSED(node->create(forged), "jit_avx1024");
}

TEST(Context, RefusesBadThreadCounts) {
  EXPECT_REFUSED(Context::with_threads(0), "threads is 0");
  EXPECT_REFUSED(Context::with_executor({}, 2), "parallel_for");
}

}  // namespace
}  // namespace roikit::test
