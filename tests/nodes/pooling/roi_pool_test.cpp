#include <cmath>

#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Method = RoiPoolParams::Method;

TEST_P(Sweep, RoiPoolMax) {
  for (const int channels : channel_counts) {
    const Shape x{2, channels, 12, 10 + channels % 5};
    const Method method = channels % 2 == 0 ? Method::max : Method::max_exact;
    check(make_node(RoiPoolParams{1 + channels % 3, 1 + channels % 7, 0.3F, method}),
          {normal(x), awkward_rois(x, 0.3F)}, exact);
  }
}

TEST_P(Sweep, RoiPoolBilinear) {
  for (const int channels : {1, 8, 17, 40}) {
    const Shape x{2, channels, 7, 9};
    check(make_node(RoiPoolParams{1 + channels % 4, 3, 1, Method::bilinear}),
          {normal(x), as_fractions(awkward_rois(x), x)});
  }
}

// In f32, 7 * (57 / 7) is above 57.
TEST_P(Sweep, RoiPoolKeepsTheEnginesLastEdge) {
  const Inputs inputs{counting({1, 1, 1, 60}), tensor_of({1, 5}, {0, 0, 0, 56, 0})};
  EXPECT_EQ(answer(make_node(RoiPoolParams{1, 7, 1, Method::max}), inputs).back(), 57);
  EXPECT_EQ(answer(make_node(RoiPoolParams{1, 7, 1, Method::max_exact}), inputs).back(), 56);
}

TEST_P(Sweep, RoiPoolTakesMnnBoxes) {
  const NodePtr node = make_node("RoiPool", Dialect::mnn,
                                 {{"pooledHeight", 1}, {"pooledWidth", 1}, {"spatialScale", 1}});
  for (const Shape& shape :
       {Shape{2, 5}, Shape{2, 5, 1, 1}, Shape{2, 1, 5, 1}, Shape{2, 1, 1, 5}}) {
    const Tensor rois = tensor_of(shape, {7, 0, 0, 1, 1, /* no such image */ 0, 0, 0, 1, 1});
    EXPECT_EQ(answer(node, {counting({1, 1, 3, 3}), rois}), (std::vector{0.F, 4.F}));
  }
}

TEST_P(Sweep, RoiPoolPassesOverNan) {
  constexpr int channels = 16;
  for (int place = 0; place < 4; ++place) {
    std::vector<float> pixels;
    pixels.reserve(4 * channels);
    for (int i = 0; i < 4 * channels; ++i)
      pixels.push_back(std::array{7.F, NAN, 1.F, 3.F}.at((i + place) % 4));
    for (const Shape& shape :
         {Shape{1, channels, 1, 4}, Shape{1, channels, 4, 1}, Shape{1, channels, 2, 2}}) {
      const Inputs inputs{tensor_of(shape, pixels), tensor_of({1, 5}, {0, 0, 0, 3, 3})};
      EXPECT_EQ(answer(make_node(RoiPoolParams{}), inputs), std::vector(channels, 7.F));
      check(make_node(RoiPoolParams{}), inputs, exact);
    }
  }
}

}  // namespace
}  // namespace roikit::test
