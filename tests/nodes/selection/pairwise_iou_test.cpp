// tests/python/test_pairwise_iou.py holds the reference against torchvision.
#include <cmath>

#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using P = PairwiseIouParams;

// The first ones are empty, inverted, enormous and not finite.
Tensor boxes_of(const Shape& shape, int skipped = 0) {
  const Shape map{1, 1, 40, 50};
  std::vector<float> rows = values_of(awkward_rois(map)), corners;
  const std::vector<float> more =
      values_of(random_rois(map, static_cast<int>(shape.elements() / 4) + skipped));
  rows.insert(rows.end(), more.begin(), more.end());
  for (int64_t i = 0; i < shape.elements(); ++i)
    corners.push_back(rows[(i / 4 + skipped) * 5 + 1 + i % 4]);
  return tensor_of(shape, corners);
}

TEST_P(Sweep, GivesEachIouOfAWorkedPair) {
  // They share 2 of 10, in a box of 4 by 3, and their centres are sqrt(2) apart.
  const Inputs pair{tensor_of({1, 4}, {0, 0, 3, 2}), tensor_of({1, 4}, {1, 1, 4, 3})};
  const auto value = [&](P::Metric metric) {
    return answer(make_node(P{.metric = metric}), pair).at(0);
  };
  EXPECT_FLOAT_EQ(value(P::Metric::plain), 0.2F);
  EXPECT_NEAR(value(P::Metric::generalized), 0.2 - 2.0 / 12, 1e-7);
  EXPECT_NEAR(value(P::Metric::distance), 0.2 - 2.0 / 25, 1e-7);
  EXPECT_NEAR(value(P::Metric::complete), 0.2 - 2.0 / 25, 1e-7) << "their shapes are alike";
  const Tensor point = tensor_of({1, 4}, {1, 1, 1, 1});
  EXPECT_TRUE(std::isnan(answer(make_node(P{}), {point, point}).at(0)));
}

TEST_P(Sweep, ComparesAllPairsInEveryMetricAndFormat) {
  for (const auto metric :
       {P::Metric::plain, P::Metric::generalized, P::Metric::distance, P::Metric::complete}) {
    for (const auto format :
         {P::Format::corners, P::Format::corner_and_size, P::Format::centre_and_size})
      check(make_node(P{.metric = metric, .format = format}),
            {boxes_of({2, 33, 4}), boxes_of({2, 37, 4}, 3)}, same_values);
  }
}

TEST_P(Sweep, ComparesListsOfAnyLength) {
  for (const auto& [rows, columns] : {std::pair{0, 5}, {5, 0}, {1, 1}, {3, 1030}, {260, 7}})
    check(make_node(P{}), {boxes_of({rows, 4}), boxes_of({columns, 4}, 1)}, same_values);
}

TEST_P(Sweep, GivesNoIouForBoxesPastACount) {
  const NodePtr node = make_node(P{});
  const Tensor boxes = tensor_of({2, 2, 4}, {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1});
  for (const PrimitiveDesc& desc : descriptors(*node, {boxes, boxes})) {
    Context context = graph::context_for(desc.device);
    const auto staged = [&](const Tensor& host) {
      return graph::staged(host, {host.type(), Layout::ncsp, desc.device}, context);
    };
    const Tensor both = staged(boxes), rows = staged(tensor_of<int32_t>({2, 1}, {1, 2})),
                 columns = staged(tensor_of<int64_t>({2, 1}, {2, 1})),
                 out = staged(normal({2, 2, 2}));
    node->create(desc).execute(context, {both.counted(rows), both.counted(columns)}, {out});
    EXPECT_EQ(values_of(graph::on_host(out, desc.device, context)),
              (std::vector<float>{1, 1, 0, 0, 1, 0, 1, 0}));
  }
}

TEST(PairwiseIou, RefusesListsThatDoNotFit) {
  const NodePtr node = make_node(P{});
  EXPECT_REFUSED(node->prepare({{{3, 5}}, {{3, 4}}}), "boxes1", "[3, 5]", "[..., boxes, 4]");
  EXPECT_REFUSED(node->prepare({{{3, 4}}, {{4}}}), "boxes2", "[4]");
  EXPECT_REFUSED(node->prepare({{{2, 3, 4}}, {{3, 3, 4}}}), "boxes2", "[3, 3, 4]", "[2, 3, 4]");
  EXPECT_REFUSED(make_node(P{.eps = -1}), "eps is -1");
}

}  // namespace
}  // namespace roikit::test
