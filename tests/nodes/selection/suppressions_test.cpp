// SoftNms, suppression by the smaller box, and rotated boxes in one list. tests/engines holds their
// references against the real engines.
#include <cmath>

#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Floats = std::vector<float>;

Tensor corners_of(const Tensor& rois) { return with_separate_indices(rois, rois)[1]; }

// Many tie, and a few are NaN or negative.
Tensor drawn_scores(const Shape& shape) {
  const Tensor scores = normal(shape, 3);
  for (int64_t i = 0; i < shape.elements(); ++i) {
    float& score = scores.data<float>()[i];
    score = i % 53 == 7 ? NAN : std::round(10 * score + 20) / 50;
  }
  return scores;
}

std::vector<Tensor> drawn_lists() {
  const Shape map{1, 1, 200, 200};
  return {corners_of(random_rois(map, 1)), corners_of(awkward_rois(map)),
          corners_of(random_rois(map, 65)), corners_of(random_rois(map, 700, 1, 0.15F)),
          tensor_of({0, 4}, {})};
}

Tensor drawn_rotated(int64_t count, int seed) {
  const Tensor boxes = normal({count, 5}, seed);
  for (int64_t i = 0; i < 5 * count; ++i) {
    float& value = boxes.data<float>()[i];
    value = i % 101 == 50 ? NAN : i % 5 < 2 ? 25 * value : i % 5 < 4 ? 15 + 8 * value : 40 * value;
  }
  return boxes;
}

TEST_P(Sweep, DecaysWorkedScores) {
  // The second overlaps the first by a half, and so falls behind the third.
  const Inputs inputs{tensor_of({3, 4}, {0, 0, 4, 2, 0, 0, 2, 2, 9, 9, 10, 10}),
                      tensor_of({3}, {0.9F, 0.75F, 0.5F})};
  EXPECT_EQ(answer(make_node("SoftNms", Dialect::mmcv, {}), inputs),
            (Floats{0, 0, 4, 2, 0.9F, 9, 9, 10, 10, 0.5F, 0, 0, 2, 2, 0.375F}));
}

TEST_P(Sweep, DecaysOneListAsTheReferenceDoes) {
  std::vector<NodePtr> nodes{
      make_node("SoftNms", Dialect::mmcv,
                {{"method", "naive"}, {"iou_threshold", 0}, {"min_score", 0}}),
      make_node("SoftNms", Dialect::mmcv, {{"min_score", 5}}),
      make_node("SoftNms", Dialect::opencv, {{"score_threshold", 0.1}, {"top_k", 90}}),
      make_node("SoftNms", Dialect::opencv, {{"score_threshold", 0}, {"method", "linear"}})};
  for (const char* method : {"linear", "gaussian", "naive"})
    nodes.push_back(
        make_node("SoftNms", Dialect::mmcv, {{"method", method}, {"offset", nodes.size() % 2}}));
  for (const NodePtr& node : nodes) {
    for (const Tensor& boxes : drawn_lists())
      check(node, {boxes, drawn_scores({boxes.shape()[0]})}, same_values);
  }
}

TEST_P(Sweep, DecaysEachClassAsTheReferenceDoes) {
  const Tensor boxes =
      tensor_of({2, 150, 4}, values_of(corners_of(random_rois({1, 1, 90, 90}, 300))));
  for (const float sigma : {0.F, 0.3F}) {
    for (const bool by_score : {false, true}) {
      check(make_node("SoftNms", Dialect::openvino, {{"sort_result_descending", by_score}}),
            {boxes, drawn_scores({2, 3, 150}), tensor_of<int64_t>({1}, {60}),
             tensor_of({1}, {0.4F}), tensor_of({1}, {0.05F}), tensor_of({1}, {sigma})},
            exact);
    }
  }
}

TEST_P(Sweep, SuppressesByTheSmallerBox) {
  const NodePtr node =
      make_node("Nms", Dialect::torchvision, {{"iou_threshold", 0.6}, {"match_metric", "IOS"}});
  const Inputs nested{tensor_of({2, 4}, {0, 0, 100, 100, 5, 5, 6, 6}),
                      tensor_of({2}, {0.9F, 0.8F})};
  EXPECT_EQ(values_of<int64_t>(run(*node, descriptors(*node, nested).at(0), nested).at(0)),
            (std::vector<int64_t>{0, -1}));
  for (const Tensor& boxes : drawn_lists())
    check(node, {boxes, drawn_scores({boxes.shape()[0]})}, same_values);
}

TEST_P(LargeSweep, SuppressesManyByTheSmallerBox) {
  const Tensor boxes = corners_of(random_rois({1, 1, 2000, 2000}, 9000, 1, 0.02F));
  check(make_node(NmsParams{.over_smaller = true}), {boxes, drawn_scores({9000})}, exact);
}

TEST_P(Sweep, SuppressesOneListOfRotatedBoxes) {
  std::vector<int64_t> groups(200);
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i] = static_cast<int64_t>(i % 3);
  for (const Dialect dialect : {Dialect::mmcv, Dialect::detectron2}) {
    const NodePtr node = make_node("NmsRotated", dialect, {{"iou_threshold", 0.2}});
    check(node, {drawn_rotated(200, 1), drawn_scores({200})}, same_values);
    check(node, {drawn_rotated(200, 2), drawn_scores({200}), tensor_of<int64_t>({200}, groups)},
          same_values);
  }
}

TEST_P(Sweep, MeasuresRotatedBoxesAsTheReferenceDoes) {
  for (const int64_t count : {0, 1, 37}) {
    check(make_node("RotatedIou", Dialect::torchvision, {}),
          {drawn_rotated(9, 1), drawn_rotated(count, 2)}, exact);
    check(make_node("RotatedIou", Dialect::mmcv, {{"mode", "iof"}, {"aligned", true}}),
          {drawn_rotated(count, 1), drawn_rotated(count, 2)}, exact);
  }
  check(make_node(RotatedIouParams{}),
        {tensor_of({2, 9, 5}, values_of(drawn_rotated(18, 1))),
         tensor_of({2, 20, 5}, values_of(drawn_rotated(40, 2)))},
        exact);
}

TEST(SoftNms, RefusesScoresThatWouldRise) {
  EXPECT_REFUSED(make_node("SoftNms", Dialect::mmcv, {{"min_score", -1}}), "min_score", "-1");
  const NodePtr node = make_node("SoftNms", Dialect::openvino, {});
  const Inputs inputs{normal({1, 3, 4}),      normal({1, 1, 3}),      tensor_of<int64_t>({1}, {3}),
                      tensor_of({1}, {0.5F}), tensor_of({1}, {-1.F}), tensor_of({1}, {0.5F})};
  EXPECT_REFUSED(run(*node, node->prepare(cases::descs_of(inputs)).desc(), inputs),
                 "score_threshold is -1");
}

}  // namespace
}  // namespace roikit::test
