// Pooling from a pyramid, and of rotated boxes.
#include <cmath>

#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

TEST_P(Sweep, MultiLevelRoiAlign) {
  for (const int channels : {1, 8, 17, 40}) {
    const bool openvino = channels == 17;
    const int64_t images = openvino ? 1 : 2;
    const Shape picture{images, channels, 64, 80};
    const Tensor rois = awkward_rois(picture);
    const Inputs inputs{openvino ? with_separate_indices(rois, rois)[1] : rois,
                        normal({images, channels, 16, 20}), normal({images, channels, 8, 10}, 2),
                        normal({images, channels, 4, 5}, 3)};
    using Rule = MultiLevelRoiAlignParams::Rule;
    check(make_node(MultiLevelRoiAlignParams{3,
                                             2,
                                             channels % 3,
                                             {0.25F, 0.125F, 0.0625F},
                                             openvino ? Rule::place_in_list : Rule::octave_of_scale,
                                             20,
                                             openvino ? 1 : 3,
                                             openvino,
                                             !openvino}),
          inputs);
  }
}

TEST_P(Sweep, MultiLevelRoiAlignSendsAnExactSizeToTheCoarserLevel) {
  Inputs inputs{tensor_of({4, 4}, {0, 0, 111, 111, 0, 0, 112, 112, 0, 0, 224, 224, 5, 5, 5, 9})};
  for (const float level : {1.F, 2.F, 3.F}) inputs.push_back(tensor_of({1, 1, 1, 1}, {level}));
  const NodePtr node =
      make_node("MultiLevelRoiAlign", Dialect::openvino,
                {{"output_size", 1}, {"sampling_ratio", 1}, {"pyramid_scales", {256, 256, 256}}});
  EXPECT_EQ(answer(node, inputs), (std::vector<float>{1, 2, 3, 0}));
}

TEST_P(LargeSweep, MultiLevelRoiAlignOfManyBoxes) {
  const Inputs inputs{random_rois({2, 64, 256, 320}, 800), normal({2, 64, 64, 80}),
                      normal({2, 64, 32, 40}), normal({2, 64, 16, 20})};
  check(make_node(MultiLevelRoiAlignParams{
            .out_h = 7, .out_w = 7, .sampling_ratio = 1, .scales = {0.25F, 0.125F, 0.0625F}}),
        inputs, rounding, {.precision = DataType::f32});
}

Tensor turned(const Tensor& rois) {
  const std::vector<float> upright = values_of(rois);
  std::vector<float> rows;
  for (auto r = upright.begin(); r != upright.end(); r += 5) {
    rows.insert(rows.end(), {r[0], (r[1] + r[3]) / 2, (r[2] + r[4]) / 2, r[3] - r[1], r[4] - r[2],
                             static_cast<float>(rows.size()) * 0.37F});
  }
  rows.back() = NAN;
  return tensor_of({rois.shape()[0], 6}, rows);
}

TEST_P(Sweep, RotatedRoiAlign) {
  for (const int channels : {1, 7, 8, 9, 16, 17, 70}) {
    const Shape x{2, channels, 9, 12};
    check(make_node(RoiAlignRotatedParams{1 + channels % 3, 3, 0.5F, channels % 3,
                                          channels % 2 == 0, channels > 8}),
          {normal(x), turned(awkward_rois(x, 0.5F))});
  }
}

TEST_P(LargeSweep, RotatedRoiAlignOfManyLargeBoxes) {
  const Shape x{1, 3, 70, 90};
  check(make_node(RoiAlignRotatedParams{2, 2}), {normal(x), turned(random_rois(x, 400))}, rounding,
        {.precision = DataType::f32});
}

// On the map 4y + x, a quarter turn makes a box's own x axis run up the picture.
TEST_P(Sweep, RotatedRoiAlignTurnsAnticlockwise) {
  const NodePtr node =
      make_node("RoiAlignRotated", Dialect::detectron2,
                {{"output_size", {1, 2}}, {"spatial_scale", 1}, {"sampling_ratio", 1}});
  const std::vector<float> y =
      answer(node, {counting({1, 1, 4, 4}), tensor_of({1, 6}, {0, 2, 2, 2, 1, 90})});
  EXPECT_NEAR(y[0], 9.5, 1e-5);
  EXPECT_NEAR(y[1], 5.5, 1e-5);
}

TEST(BadPyramid, IsNamed) {
  const auto with_scales = [](const Attribute& scales) {
    return make_node("MultiLevelRoiAlign", Dialect::torchvision,
                     {{"output_size", 2}, {"sampling_ratio", 2}, {"scales", scales}});
  };
  EXPECT_REFUSED(with_scales({0.5, 0.3}), "scales[1] is 0.3", "powers of two");
  EXPECT_REFUSED(with_scales({0.5, 0.25})->prepare({{{1, 5}}, {{1, 4, 8, 8}}}), "1 levels",
                 "scales has 2");
  EXPECT_REFUSED(with_scales({0.5, 0.25})->prepare({{{1, 5}}, {{1, 4, 8, 8}}, {{1, 5, 4, 4}}}),
                 "levels[1]", "[1, 5, 4, 4]");
}

TEST_P(LargeSweep, OneBinOfHalfAMillionSamplesStaysInTheTolerance) {
  const Tensor x = normal({1, 2, 1000, 1000});
  for (float& value : std::span(x.data<float>(), x.shape().elements())) value += 1;
  const Options f32{.precision = DataType::f32};
  check(make_node(RoiAlignRotatedParams{}), {x, tensor_of({1, 6}, {0, 500, 500, 717, 717, 0.3F})},
        rounding, f32);
  check(make_node(RoiAlignParams{.boxes = BoxFormat::index_first}),
        {x, tensor_of({1, 5}, {0, 3, 3, 990, 990})}, rounding, f32);
}

}  // namespace
}  // namespace roikit::test
