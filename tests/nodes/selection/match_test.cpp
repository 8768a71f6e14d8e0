// tests/python/test_torch_training.py holds the reference against torchvision.
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Rescue = MatchParams::Rescue;
constexpr std::array rescues{Rescue::none, Rescue::low_quality, Rescue::first_best};

Tensor corners_of(const Tensor& rois) { return with_separate_indices(rois, rois)[1]; }

// Squares on a grid, by rows. Many overlap a truth equally.
Tensor grid_of_anchors(int side) {
  std::vector<float> corners;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x)
      for (const int corner : {x, y, x + 4, y + 4}) corners.push_back(static_cast<float>(corner));
  }
  return tensor_of({side * side, 4}, corners);
}

TEST_P(Sweep, MatchesWorkedBoxes) {
  // The IoUs with the first truth are 1, 0.5, 0.25, 0 and 0. The second has 0.1 with the fourth.
  const Inputs inputs{
      tensor_of({2, 4}, {0, 0, 4, 1, 10, 0, 11, 1}),
      tensor_of({5, 4}, {0, 0, 4, 1, 0, 0, 2, 1, 0, 0, 1, 1, 10, 0, 20, 1, 30, 0, 31, 1})};
  const auto matches = [&](Rescue rescue) {
    const NodePtr node = make_node(MatchParams{0.7F, 0.5F, rescue});
    return values_of<int64_t>(run(*node, descriptors(*node, inputs).at(0), inputs).at(0));
  };
  EXPECT_EQ(matches(Rescue::none), (std::vector<int64_t>{0, -2, -1, -1, -1}));
  EXPECT_EQ(matches(Rescue::low_quality), (std::vector<int64_t>{0, -2, -1, 1, -1}));
  EXPECT_EQ(matches(Rescue::first_best), (std::vector<int64_t>{0, -2, -1, 1, -1}));
}

TEST_P(Sweep, MatchesTiesAndAwkwardBoxesAsTheReferenceDoes) {
  const Shape map{1, 1, 40, 40};
  const Tensor awkward = corners_of(awkward_rois(map)), grid = grid_of_anchors(37);
  const Tensor far = tensor_of({2, 4}, {3, 3, 9, 9, 500, 500, 510, 510});
  for (const Rescue rescue : rescues) {
    const NodePtr node = make_node(MatchParams{0.7F, 0.3F, rescue});
    for (const Tensor& truths :
         {corners_of(random_rois(map, 7)), grid_of_anchors(2), awkward, far}) {
      check(node, {truths, grid}, exact);
      check(node, {truths, awkward}, exact);
    }
  }
}

TEST_P(LargeSweep, MatchesManyTruths) {
  const Tensor truths = corners_of(random_rois({1, 1, 60, 60}, 300, 1, 0.2F));
  for (const Rescue rescue : rescues)
    check(make_node(MatchParams{0.5F, 0.4F, rescue}), {truths, grid_of_anchors(60)}, exact);
}

TEST_P(Sweep, MatchesOnlyTheCountedBoxes) {
  const NodePtr node = make_node(MatchParams{.rescue = Rescue::first_best});
  const Tensor boxes = tensor_of({3, 4}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5});
  for (const PrimitiveDesc& desc : descriptors(*node, {boxes, boxes})) {
    Context context = graph::context_for(desc.device);
    const auto staged = [&](const Tensor& host) {
      return graph::staged(host, {host.type(), Layout::ncsp, desc.device}, context);
    };
    const auto matches = [&](int64_t truths, int64_t anchors) {
      const Tensor both = staged(boxes), first = staged(tensor_of<int64_t>({1}, {truths})),
                   second = staged(tensor_of<int64_t>({1}, {anchors})),
                   out = staged(tensor_of<int64_t>({3}, {7, 7, 7}));
      node->create(desc).execute(context, {both.counted(first), both.counted(second)}, {out});
      return values_of<int64_t>(graph::on_host(out, desc.device, context));
    };
    EXPECT_EQ(matches(2, 3), (std::vector<int64_t>{0, 1, -1}));
    EXPECT_EQ(matches(3, 2), (std::vector<int64_t>{2, 1, -1})) << "the last truth takes anchor 0";
    EXPECT_EQ(matches(0, 3), (std::vector<int64_t>{-1, -1, -1}));
  }
}

TEST(Match, NeedsScratchForTheBoxesAndNotForThePairs) {
  const TensorDesc truths{{10000, 4}}, anchors{{200000, 4}};
  const Primitive primitive = make_node(MatchParams{})->prepare({truths, anchors});
  EXPECT_LT(
      primitive.scratch_bytes(Context::with_threads(1), {{nullptr, truths}, {nullptr, anchors}}),
      2 << 20);
}

TEST(Match, RefusesBadBoxesAndThresholds) {
  const NodePtr node = make_node(MatchParams{});
  EXPECT_REFUSED(node->prepare({{{0, 4}}, {{3, 4}}}), "truths", "[0, 4]");
  EXPECT_REFUSED(node->prepare({{{2, 4}}, {{3, 5}}}), "anchors", "[3, 5]");
  EXPECT_REFUSED(make_node(MatchParams{0.25F, 0.5F}), "low_threshold is 0.5", "0.25");
  EXPECT_REFUSED(
      make_node("Match", Dialect::torchvision,
                {{"high_threshold", 1}, {"ssd", true}, {"allow_low_quality_matches", true}}),
      "both on");
}

}  // namespace
}  // namespace roikit::test
