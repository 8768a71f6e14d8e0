#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

Inputs sizes(int rows, int columns, int height, int width) {
  return {tensor_of<int32_t>({2}, {rows, columns}), tensor_of<int64_t>({2}, {height, width})};
}

TEST_P(Sweep, PriorBoxes) {
  const std::vector<NodePtr> nodes{
      make_node("PriorBox", Dialect::openvino,
                {{"min_size", 30}, {"max_size", 60}, {"aspect_ratio", {2, 3}}, {"flip", true}}),
      make_node("PriorBox", Dialect::openvino, {{"fixed_size", {32, 64}}, {"density", {2, 1}}}),
      make_node("PriorBox", Dialect::opencv,
                {{"min_size", 9},
                 {"variance", {0.1, 0.1, 0.2, 0.2}},
                 {"normalized_bbox", false},
                 {"clip", false}}),
      make_node("PriorBoxClustered", Dialect::openvino,
                {{"width", {10, 20, 30}}, {"height", {30, 15, 8}}, {"step", 16}})};
  for (const NodePtr& node : nodes) {
    for (const int columns : {1, 3, 8, 19}) check(node, sizes(5, columns, 200, 300), {1e-6, 1e-6});
  }
}

TEST_P(Sweep, PriorBoxesByTheHundred) {
  check(make_node("PriorBox", Dialect::openvino, {{"fixed_size", 64}, {"density", 17}}),
        sizes(2, 3, 99, 99), {1e-6, 1e-6});
}

TEST_P(LargeSweep, PriorBoxesOnManyThreads) {
  check(make_node("PriorBox", Dialect::openvino, {{"min_size", {8, 16, 32}}}),
        sizes(301, 203, 1200, 800), {1e-6, 1e-6});
}

TEST_P(Sweep, PriorBoxValues) {
  const NodePtr node =
      make_node("PriorBox", Dialect::openvino, {{"min_size", 8}, {"variance", 0.5}});
  std::vector<float> want{0.125F, 0.25F, 0.375F, 0.75F, 0.625F, 0.25F, 0.875F, 0.75F};
  want.resize(16, 0.5F);
  EXPECT_EQ(answer(node, sizes(1, 2, 16, 32)), want);
}

}  // namespace
}  // namespace roikit::test
