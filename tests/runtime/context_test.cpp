// Threads, scratch, and what stays free after a primitive is created.
#include <oneapi/tbb/task_scheduler_observer.h>
#include <xmmintrin.h>

#include <cfenv>
#include <thread>

#include "perf/cases/compare.hpp"
#include "roikit/tbb.hpp"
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

TEST_F(Pooling, EntersAnArenaOfOneSlot) {
  struct Observer : tbb::task_scheduler_observer {
    using task_scheduler_observer::task_scheduler_observer;
    void on_scheduler_entry(bool /*is_worker*/) override { ++entries; }
    std::atomic<int> entries = 0;
  };
  tbb::task_arena arena(1);
  Observer observer(arena);
  observer.observe(true);
  Context context = make_context(arena);
  EXPECT_TRUE(same_bits(pooled(context), want));
  observer.observe(false);
  EXPECT_GT(observer.entries, 0);
  rois.data<float>()[0] = 9;
  EXPECT_REFUSED(pooled(context), "rois[0, 0]");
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
  EXPECT_TRUE(std::ranges::is_sorted(descs, {}, [](const PrimitiveDesc& desc) {
    return std::pair(desc.implementation == "ref", desc.cost);
  }));
  EXPECT_EQ(descs.back().implementation, "ref");
  PrimitiveDesc forged = descs.front();
  forged.implementation = "jit_avx1024";
  EXPECT_REFUSED(node->create(forged), "jit_avx1024");
}

TEST(Descriptors, ListTheReferenceLastHoweverFewTheBoxes) {
  const NodePtr node = make_node(PsRoiPoolParams{7, 7});
  for (const int64_t boxes : {0, 1, 8}) {
    const Primitive primitive =
        node->prepare({{{1, 1029, 50, 76}, DataType::f32, Layout::nspc}, {{boxes, 5}}});
    EXPECT_EQ(primitive.name() == "ref", system_info().isa == Isa::ref);
  }
}

TEST(RoundingMode, DoesNotReachANodeThatIsMadeUnderIt) {
  const Tensor x = counting({1, 1, 40, 40}), rois = tensor_of({1, 5}, {0, 0, 0, 5, 25});
  const Tensor grid = tensor_of<int32_t>({2}, {3, 7}), image = tensor_of<int32_t>({2}, {300, 310});
  const auto answers = [&] {
    const NodePtr pool =
        make_node("RoiPool", Dialect::torchvision, {{"output_size", 3}, {"spatial_scale", 0.1}});
    const NodePtr priors = make_node(
        "PriorBox", Dialect::openvino,
        {{"min_size", 30.1}, {"max_size", 61.7}, {"aspect_ratio", {2, 3}}, {"offset", 0.3}});
    return Inputs{
        run(*pool, pool->prepare({x.desc(), rois.desc()}).desc(), {x, rois})[0],
        run(*priors, priors->prepare({grid.desc(), image.desc()}).desc(), {grid, image})[0]};
  };
  const Inputs want = answers();
  for (const int mode : {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    const Inputs got = answers();
    EXPECT_EQ(std::fegetround(), mode);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(same_bits(got[0], want[0]));
    EXPECT_TRUE(same_bits(got[1], want[1]));
  }
}

TEST(Context, RefusesBadThreadCounts) {
  EXPECT_REFUSED(Context::with_threads(0), "threads is 0");
  EXPECT_REFUSED(Context::with_executor({}, 2), "parallel_for");
}

}  // namespace
}  // namespace roikit::test
