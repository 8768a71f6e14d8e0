// The forms of a detector's output that SelectDetections takes, and those that it will not guess.
#include <cmath>

#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;
enum Output : std::size_t { count, boxes, scores, classes, indices, extras };

NodePtr ultralytics(Attributes attributes) {
  attributes["max_det"] = 2;
  return make_node("SelectDetections", Dialect::ultralytics, attributes);
}

Tensor transposed(const Tensor& rows) {
  const int64_t height = rows.shape()[1], width = rows.shape()[2];
  Tensor columns({{1, width, height}});
  for (int64_t i = 0; i < height * width; ++i)
    columns.data<float>()[i % width * height + i / width] = rows.data<float>()[i];
  return columns;
}

class Formats : public Sweep {
 protected:
  static std::vector<Tensor> detect(const NodePtr& node, const Inputs& inputs) {
    return run(*node, descriptors(*node, inputs).at(0), inputs);
  }

  // Two boxes, each with two class scores and two mask coefficients.
  const Tensor segmented =
      tensor_of({1, 2, 8}, {10, 10, 4, 4, 0.1F, 0.6F, 2.5F, -1, 50, 50, 8, 8, 0.9F, 0.3F, -3, 4});
};

TEST(YoloFormat, InDoubtIsRefusedWithTheChoices) {
  for (const Shape& shape :
       {Shape{1, 300, 6}, Shape{1, 8400, 84}, Shape{1, 604, 300}, Shape{1, 5, 6}}) {
    EXPECT_REFUSED(ultralytics({})->prepare({{shape}}), "ambiguous", "yolov5", "yolov8_transposed",
                   "end2end");
  }
  EXPECT_REFUSED(ultralytics({{"nc", 1}})->prepare({{{1, 300, 6}}}), "ambiguous with nc = 1");
  EXPECT_REFUSED(ultralytics({{"nc", 15}})->prepare({{{1, 20, 8400}}}), "rotated");
  EXPECT_REFUSED(ultralytics({{"rotated", true}})->prepare({{{1, 20, 8400}}}), "rotated is true",
                 "nc");
}

TEST_P(Formats, EndToEndRowsAreOnlyFiltered) {
  const Tensor rows = tensor_of(
      {1, 3, 6}, {30, 40, 90, 120, 0.7F, 3, 0, 0, 1, 1, 0.1F, 0, 30, 40, 90, 121, 0.6F, 3});
  const std::vector<Tensor> found = detect(ultralytics({{"format", "end2end"}}), {rows});
  EXPECT_EQ(values_of(found[boxes]), (Floats{30, 40, 90, 120, 30, 40, 90, 121}));
  EXPECT_EQ(values_of(found[scores]), (Floats{0.7F, 0.6F}));
  EXPECT_EQ(values_of<int32_t>(found[classes]), (Integers{3, 3}));
  EXPECT_REFUSED(detect(ultralytics({{"format", "yolov5"}}), {rows}), "channel 5", "[0, 1]");
}

TEST_P(Formats, ExtraColumnsAreCarriedAndNeverWinAsClasses) {
  for (const bool by_rows : {false, true}) {
    const char* format = by_rows ? "yolov8_transposed" : "yolov8";
    const Tensor prediction = by_rows ? segmented : transposed(segmented);
    const std::vector<Tensor> found =
        detect(ultralytics({{"nc", 2}, {"format", format}}), {prediction});
    EXPECT_EQ(values_of(found[boxes]), (Floats{46, 46, 54, 54, 8, 8, 12, 12}));
    EXPECT_EQ(values_of<int32_t>(found[classes]), (Integers{0, 1}));
    EXPECT_EQ(values_of(found[extras]), (Floats{-3, 4, 2.5F, -1}));
    EXPECT_REFUSED(detect(ultralytics({{"format", format}}), {prediction}), "channel", "nc");
  }
}

TEST_P(Formats, ClassesAreDroppedAfterTheBestIsChosen) {
  const std::vector<Tensor> found = detect(
      ultralytics({{"nc", 2}, {"format", "yolov8_transposed"}, {"classes", 1}}), {segmented});
  EXPECT_EQ(values_of<int32_t>(found[indices]), (Integers{0, -1}));
}

TEST_P(Formats, TensorRtReachesBothThresholdsAndSortsCorners) {
  const NodePtr node =
      make_node("SelectDetections", Dialect::tensorrt,
                {{"score_threshold", 0.5}, {"iou_threshold", 0.5}, {"max_output_boxes", 2}});
  const auto kept = [&](const Shape& shape, const Floats& corners) {
    return values_of<int32_t>(
               detect(node, {tensor_of(shape, corners), tensor_of({1, 2, 1}, {0.9F, 0.5F})})[count])
        .at(0);
  };
  for (const Shape& shape : {Shape{1, 2, 4}, Shape{1, 2, 1, 4}}) {
    EXPECT_EQ(kept(shape, {0, 0, 2, 2, 5, 5, 6, 6}), 2);
    EXPECT_EQ(kept(shape, {0, 0, 2, 2, 0, 0, 2, 1}), 1);
    EXPECT_EQ(kept(shape, {0, 0, 2, 2, 2, 2, 0, 0}), 1);
  }
  const Inputs each_class{tensor_of({1, 1, 2, 4}, {0, 0, 1, 1, 2, 2, 3, 3}),
                          tensor_of({1, 1, 2}, {0.6F, 0.7F})};
  EXPECT_EQ(values_of(detect(node, each_class)[boxes]), (Floats{2, 2, 3, 3, 0, 0, 1, 1}));
}

TEST_P(Formats, RowsHoldAllOfADetection) {
  const std::vector<Tensor> found =
      detect(ultralytics(
                 {{"nc", 2}, {"format", "yolov8_transposed"}, {"rows", true}, {"conf_thres", 0.7}}),
             {segmented});
  EXPECT_EQ(values_of(found[1]), (Floats{46, 46, 54, 54, 0.9F, 0, -3, 4, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(values_of<int32_t>(found[2]), (Integers{1, -1}));
}

TEST_P(Formats, AnOrientedBoxGoesEvenIfItsRivalHasGone) {
  // Each overlaps just its neighbours, but the last lies across the others.
  const Tensor bars = tensor_of({1, 4, 6}, {10, 10, 40, 4, 0.9F, 0, 22, 10, 40, 4, 0.8F, 0,
                                            34, 10, 40, 4, 0.7F, 0, 22, 10, 40, 4, 0.6F, 1.5F});
  const NodePtr node = ultralytics(
      {{"nc", 1}, {"format", "yolov8_transposed"}, {"rotated", true}, {"iou_thres", 0.5}});
  const std::vector<Tensor> found = detect(node, {bars});
  EXPECT_EQ(values_of(found[boxes]), (Floats{10, 10, 40, 4, 22, 10, 40, 4}));
  EXPECT_EQ(values_of(found[extras]), (Floats{0, 1.5F}));
}

// Rows of a box, scores and two extras, some of which are not numbers.
Tensor drawn_rows(int boxes, int classes) {
  const int columns = 6 + classes;
  const Tensor rows = normal({2, boxes, columns});
  for (int64_t i = 0; i < rows.shape().elements(); ++i) {
    float& value = rows.data<float>()[i];
    const int64_t column = i % columns;
    if (column < 4)
      value = i % 97 == 0 ? NAN : i % 89 < 2 ? 0 : column < 2 ? 30 * value : 20 + 6 * value;
    if (column >= 4 && column < 4 + classes) value = std::round(50 / (1 + std::exp(-value))) / 50;
  }
  return rows;
}

TEST_P(Sweep, SelectsOrientedBoxesAsTheReferenceDoes) {
  for (const int classes : {1, 3, 130}) {
    for (const bool crowded : {false, true}) {
      check(make_node("SelectDetections", Dialect::ultralytics,
                      {{"nc", classes},
                       {"format", "yolov8_transposed"},
                       {"rotated", true},
                       {"agnostic", crowded},
                       {"multi_label", classes > 1},
                       {"max_nms", 400},
                       {"max_det", 150},
                       {"rows", crowded}}),
            {drawn_rows(300, classes)}, {.nans_match = true});
    }
  }
}

TEST_P(Sweep, TakesTopDetectionsAsTheReferenceDoes) {
  for (const int boxes : {0, 1, 70}) {
    for (const bool agnostic : {false, true}) {
      check(make_node("TopDetections", Dialect::ultralytics,
                      {{"nc", 5}, {"max_det", 40}, {"agnostic_nms", agnostic}, {"rows", agnostic}}),
            {drawn_rows(boxes, 5)}, {.nans_match = true});
    }
    for (const char* model : {"deformable_detr", "rt_detr", "detr"}) {
      check(
          make_node("TopDetections", Dialect::transformers, {{"model", model}, {"threshold", 0.3}}),
          {normal({2, boxes, 7}), normal({2, boxes, 4}, 2), tensor_of({2, 2}, {40, 60, 50, 30})},
          exact);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Formats, testing::ValuesIn(all_targets()), name_of);

}  // namespace
}  // namespace roikit::test
