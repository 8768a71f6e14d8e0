#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Mode = PsRoiPoolParams::Mode;

constexpr std::array depths{1, 7, 8, 9, 16, 17, 21, 70};

TEST_P(Sweep, PsRoiPoolAverage) {
  for (const int depth : depths) {
    const int rows = 1 + depth % 3, columns = 1 + depth % 4;
    const Shape x{2, int64_t{depth} * rows * columns, 9, 11};
    const Mode mode = depth % 2 == 0 ? Mode::average : Mode::average_round_first;
    check(make_node(PsRoiPoolParams{rows, columns, 0.25F, mode}),
          {normal(x), awkward_rois(x, 0.25F)});
  }
}

TEST_P(Sweep, PsRoiPoolBilinear) {
  for (const int depth : depths) {
    const int size = 1 + depth % 4, cells = 1 + depth % 3;
    const Shape x{2, int64_t{depth} * cells * 2, 8, 7};
    check(make_node(PsRoiPoolParams{size, size, 1, Mode::bilinear, depth, cells, 2}),
          {normal(x), as_fractions(awkward_rois(x), x)});
  }
}

TEST_P(Sweep, PsRoiPoolListEndsAtMinusOne) {
  const NodePtr node = make_node("PsRoiPool", Dialect::openvino,
                                 {{"output_dim", 3}, {"group_size", 2}, {"spatial_scale", 1}});
  const Inputs inputs{counting({1, 12, 2, 2}),
                      tensor_of({3, 5}, {0, 0, 0, 1, 1, -1, 0, 0, 1, 1, 99, 0, 0, 1, 1})};
  std::vector<float> want(36);
  for (int c = 0; c < 12; ++c) want[c] = static_cast<float>(4 * c + c % 4);
  EXPECT_EQ(answer(node, inputs), want);
  check(node, inputs);
}

TEST_P(Sweep, DeformablePsRoiPool) {
  for (const int class_depth : {1, 5, 8, 17}) {
    for (const int classes : {0, 1, 3}) {
      const int depth = class_depth * std::max(classes, 1), parts = 1 + class_depth % 3;
      const Shape x{2, depth * 9 + classes, 8, 10};  // with spare channels
      Inputs inputs{normal(x), awkward_rois(x, 0.5F)};
      if (classes > 0) {
        inputs.push_back(normal({inputs[1].shape()[0], int64_t{2} * classes, parts, parts}));
        inputs[2].data<float>()[1] = std::numeric_limits<float>::quiet_NaN();
      }
      check(make_node(DeformablePsRoiPoolParams{depth, 3, 0.5F, 2, 1 + classes, parts, 0.2F}),
            inputs);
    }
  }
}

// With one bin a class's channels are neighbours, which may start in the middle of a block.
TEST_P(Sweep, DeformablePsRoiPoolOfOneBin) {
  for (const int class_depth : {3, 8, 13, 16, 24, 37}) {
    const Shape x{2, int64_t{3} * class_depth, 3, 4};
    const Tensor rois = awkward_rois(x, 0.5F);
    check(make_node(DeformablePsRoiPoolParams{3 * class_depth, 1, 0.5F, 2, 2, 1, 0.2F}),
          {normal(x), rois, normal({rois.shape()[0], 6, 1, 1})});
  }
}

// The box starts at -0.5 and is 2 long, so these offsets put its one sample at x = 2, y = 1.
TEST_P(Sweep, DeformableOffsetsGoXFirst) {
  const Inputs inputs{counting({1, 1, 4, 4}), tensor_of({1, 5}, {0, 0, 0, 1, 1}),
                      tensor_of({1, 2, 1, 1}, {1.25F, 0.75F})};
  EXPECT_EQ(answer(make_node(DeformablePsRoiPoolParams{}), inputs), std::vector{6.F});
}

}  // namespace
}  // namespace roikit::test
