#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

TEST_P(Sweep, YoloBox) {
  for (const int classes : {1, 8, 17, 80}) {
    // Nearly all cells pass, then about half, then few.
    for (const float threshold : {0.01F, 0.5F, 0.9F}) {
      const bool iou_aware = classes == 8;
      const YoloBoxParams p{{{10, 13}, {33, 23}},    classes,  threshold, 8, classes != 17,
                            classes == 1 ? 1.2F : 1, iou_aware};
      check(make_node(p),
            {normal({2, int64_t{2} * (classes + (iou_aware ? 6 : 5)), 7, 10 + classes % 3}),
             tensor_of<int32_t>({2, 2}, {60, 90, 100, 70})},
            {2e-4, 1e-5});
    }
  }
}

TEST_P(Sweep, YoloBoxKeepsHeightAndWidthApart) {
  const NodePtr node =
      make_node(YoloBoxParams{.anchors = {{2, 4}}, .threshold = 0.5F, .stride = 1, .clip = false});
  const std::vector<float> boxes = answer(node, {tensor_of({1, 6, 2, 4}, std::vector<float>(48)),
                                                 tensor_of<int32_t>({1, 2}, {100, 200})});
  EXPECT_EQ(std::vector(boxes.begin(), boxes.begin() + 4), (std::vector<float>{-25, -75, 75, 125}));
}

TEST_P(Sweep, RegionYolo) {
  for (const int classes : {0, 3, 20}) {
    for (const int side : {2, 9}) {
      const Tensor x = normal({2, int64_t{3} * (5 + classes), side, side});
      check(make_node(RegionYoloParams{3, 4, classes}), {x}, {1e-7, 2e-6});
      x.data<float>()[x.shape().elements() - 1] = 500;
      check(make_node(RegionYoloParams{3, 4, classes, true, 1, side == 2 ? 1 : 3}), {x},
            {1e-7, 2e-6});
    }
  }
}

TEST(BadYoloChannels, ShowTheProduct) {
  const TensorDesc x{{1, 20, 5, 5}};
  EXPECT_REFUSED(make_node(YoloBoxParams{{{1, 1}}, 3})->prepare({x, {{1, 2}, DataType::i32}}),
                 "20 channels", "1 * (5 + 3) = 8");
  EXPECT_REFUSED(make_node(RegionYoloParams{2, 4, 3})->prepare({x}), "20 channels",
                 "2 * (4 + 1 + 3) = 16");
}

}  // namespace
}  // namespace roikit::test
