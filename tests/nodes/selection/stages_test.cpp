// The stages, past the sizes that drawn problems have. tests/engines holds them against the
// engines.
#include "tests/support/stages.hpp"

#include <cmath>
#include <numeric>

#include "nodes/selection/heads/softmax.hpp"
#include "perf/cases/compare.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

Tensor filled(const Shape& shape, float value) {
  return tensor_of(shape, std::vector(shape.elements(), value));
}

// A pyramid of one level, with one anchor in a cell.
Inputs one_level(const Tensor& scores) {
  const Shape& s = scores.shape();
  const Tensor rois = random_rois({1, 1, 500, 500}, static_cast<int>(s[2] * s[3]), 1, 0.1F);
  return {tensor_of({2}, {500, 500}), with_separate_indices(scores, rois)[1], scores,
          normal({s[0], 4, s[2], s[3]})};
}

TEST_P(Sweep, StagesEqualTheirReferences) {
  for (const cases::Case& stage : stage_examples({1, 3, 7, 10}))
    check(stage.node(), stage.inputs, exact);
}

TEST_P(LargeSweep, StagesEqualTheirReferences) {
  for (const cases::Case& stage : stage_examples({2, 3, 29, 43}))
    check(stage.node(), stage.inputs, exact);
}

// Threads share the level, a sample's guess is of no use, and a GPU must go through all digits.
TEST_P(LargeSweep, ShortlistsHoldWithTiesAndWithScoresInOrder) {
  const Shape shape{1, 21, 150, 170};
  const NodePtr node = make_node(DenseDetectionsParams{.before = 200, .most = 200});
  const Tensor rising = counting(shape);
  for (float& value : std::span(rising.data<float>(), shape.elements())) value *= 1e-5F;
  for (const Tensor& scores : {filled(shape, 1), rising, normal(shape)})
    check(node, one_level(scores), exact, {.precision = DataType::bf16});
}

TEST_P(Sweep, StagesTakeNoImageAndNoBox) {
  for (const auto model :
       {DenseDetectionsParams::Model::retinanet, DenseDetectionsParams::Model::ssd}) {
    check(make_node(DenseDetectionsParams{model}), one_level(normal({0, 3, 2, 2})), exact);
    check(make_node(DenseDetectionsParams{model}), one_level(filled({2, 3, 2, 2}, NAN)), exact);
  }
  check(make_node(ProposalParams{}), {normal({0, 18, 2, 2}), normal({0, 36, 2, 2}), filled({3}, 9)},
        exact);
  check(make_node(RoiDetectionsParams{}),
        {normal({0, 3}), normal({0, 12}), normal({0, 5}), filled({2, 2}, 9)}, exact);
}

TEST_P(Sweep, StagesRefuseBadValues) {
  Inputs pyramid = one_level(normal({1, 1, 2, 2}));
  pyramid[0] = tensor_of({2}, {500, 0});
  EXPECT_REFUSED(answer(make_node(PyramidProposalParams{}), pyramid), "image_sizes", "width 0");
  EXPECT_REFUSED(answer(make_node(ProposalParams{}), {normal({1, 18, 2, 2}), normal({1, 36, 2, 2}),
                                                      tensor_of({3}, {9, 9, NAN})}),
                 "im_info", "scale nan");
  EXPECT_REFUSED(answer(make_node(RoiDetectionsParams{}),
                        {normal({2, 3}), normal({2, 12}), filled({2, 5}, 1), filled({2}, 9)}),
                 "rois[0, 0]", "[0, 1)");
  EXPECT_REFUSED(answer(make_node("Anchors", Dialect::torchvision, {}),
                        {filled({2}, 0.5F), normal({1, 1, 2, 2})}),
                 "image_size[1] is 0.5");
}

TEST(Stages, RefuseShapesThatDoNotFit) {
  const auto list = [](const auto& params, const Inputs& inputs) {
    make_node(params)->descriptors(cases::descs_of(inputs));
  };
  Inputs inputs = one_level(normal({1, 3, 2, 2}));
  EXPECT_REFUSED(list(PyramidProposalParams{}, inputs), "3 scores for each anchor; must have 1");
  EXPECT_REFUSED(list(DenseDetectionsParams{DenseDetectionsParams::Model::fcos}, inputs),
                 "centerness");
  inputs[1] = normal({5, 4});
  EXPECT_REFUSED(list(DenseDetectionsParams{}, inputs), "anchors has shape [5, 4]; must be [4, 4]");
  std::swap(inputs[2], inputs[3]);
  EXPECT_REFUSED(list(DenseDetectionsParams{}, inputs), "maps[0]", "its deltas");
  EXPECT_REFUSED(make_node("Anchors", Dialect::torchvision,
                           {{"sizes", "[[32], [64]]"}, {"aspect_ratios", "[[1]]"}}),
                 "aspect_ratios has 1 levels");
  EXPECT_REFUSED(make_node("Anchors", Dialect::torchvision, {{"sizes", "[[[32]]]"}}), "sizes");
}

TEST(Stages, TheSoftmaxsExpIsWithinTwoUlp) {
  for (int step = 0; step < 870'000; ++step) {
    const float x = -1e-4F * static_cast<float>(step),
                want = static_cast<float>(std::exp(double{x}));
    ASSERT_LE(std::abs(exp_of_gap(x) - want), 2 * (std::nextafter(want, INFINITY) - want)) << x;
  }
  EXPECT_EQ(exp_of_gap(-INFINITY), 0);
  EXPECT_TRUE(std::isnan(exp_of_gap(NAN)));
}

TEST_P(Sweep, AVoteIsTheMeanOfTheBins) {
  const Shape x{2, 11 * 9, 12, 14};
  const Inputs inputs{normal(x), awkward_rois(x)};
  const auto compare = [&](auto params, const Inputs& given) {
    const std::vector<float> bins = answer(make_node(params), given);
    params.vote = true;
    const std::vector<float> votes = answer(make_node(params), given);
    ASSERT_EQ(bins.size(), 9 * votes.size());
    for (std::size_t i = 0; i < votes.size(); ++i)
      ASSERT_NEAR(votes[i], std::reduce(&bins[9 * i], &bins[9 * i] + 9) / 9, 1e-5);
    check(make_node(params), given);
  };
  compare(PsRoiPoolParams{3, 3}, inputs);
  compare(PsRoiPoolParams{3, 3, 1, PsRoiPoolParams::Mode::bilinear, 11, 3, 3},
          {inputs[0], as_fractions(inputs[1], x)});
  compare(PsRoiAlignParams{3, 3}, inputs);
  compare(DeformablePsRoiPoolParams{11, 3}, inputs);
}

}  // namespace
}  // namespace roikit::test
