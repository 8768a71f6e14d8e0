// It keeps out of TBB, whose locks ThreadSanitizer cannot see.
#include <thread>

#include "jit/code.hpp"
#include "tests/support/guarded.hpp"
#include "tests/support/inputs.hpp"

namespace roikit::test {
namespace {

Context on_fresh_threads() {
  return Context::with_executor(
      [](int count, Task task) {
        std::vector<std::jthread> threads;
        threads.reserve(count);
        for (int i = 0; i < count; ++i) threads.emplace_back(task, i);
      },
      3);
}

TEST(Threads, ShareAPrimitiveAndAGraphWhileOthersFillTheCodeCache) {
  const Tensor x = normal({2, 40, 20, 20}), rois = random_rois(x.shape(), 200);
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 5}});
  const Primitive primitive = node->prepare({x.desc(), rois.desc()});
  const CompiledGraph graph = Graph()
                                  .input("x", x.shape(), {Layout::ncsp})
                                  .input("rois", rois.shape())
                                  .node("pool", node, {"x", "rois"}, {.out_layout = Layout::nChw8c})
                                  .output("y", "pool", {Layout::ncsp})
                                  .compile();
  const Tensor want(primitive.output_desc(0, {x, rois}));
  Context single = Context::with_threads(1);
  primitive.execute(single, {x, rois}, {want});

  std::atomic<int> filling = 2;
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int i = 0; i < 2; ++i) {
    // In nspc each channel count has code of its own.
    threads.emplace_back([&, i] {
      for (int64_t channels = 1 + i; channels < static_cast<int64_t>(jit::cache_capacity) + 100;
           channels += 2)
        node->prepare({{{1, channels, 9, 9}, DataType::f32, Layout::nspc}, rois.desc()});
      --filling;
    });
  }
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      Context context = i < 2 ? Context::with_threads(1) : on_fresh_threads();
      const Tensor y(want.desc());
      do {
        i % 2 == 0 ? primitive.execute(context, {x, rois}, {y})
                   : graph.execute(context, {x, rois}, {y});
        EXPECT_TRUE(same_bits(y, want));
      } while (filling > 0);
    });
  }
}

}  // namespace
}  // namespace roikit::test
