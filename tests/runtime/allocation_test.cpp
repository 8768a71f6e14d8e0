// A warmed-up call on one thread allocates nothing. The sweep checks that of every primitive.

#include "tests/support/allocations.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

TEST(Allocations, AreCounted) {
  EXPECT_GT(allocations_of([] { Tensor({{100}}); }), 0);
}

TEST(Allocations, AreNoneInAWarmGraph) {
  const Tensor x = normal({2, 18, 20, 20}), rois = random_rois(x.shape(), 50);
  const CompiledGraph graph = Graph()
                                  .input("a map with a long name", x, {Layout::ncsp})
                                  .input("rois", rois)
                                  .node("active", make_node(YoloBoxHeadParams{2, 4}),
                                        {"a map with a long name"}, {Layout::nChw8c})
                                  .node("y", make_node(RoiPoolParams{3, 3}), {"active", "rois"})
                                  .output("y", "y")
                                  .compile();
  const Tensor y(graph.output_desc(0, {x, rois}));
  Context context = Context::with_threads(1);
  graph.execute(context, {x, rois}, {y});
  EXPECT_EQ(allocations_of([&] { graph.execute(context, {x, rois}, {y}); }), 0);
}

}  // namespace
}  // namespace roikit::test
