#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Mode = RoiAlignParams::Mode;
using Alignment = RoiAlignParams::Alignment;

class AlignCase {
 public:
  // The other parameters turn with the channel count.
  AlignCase(Mode mode, int channels) {
    const Shape x{2, channels, 9 + channels % 3, 13};
    node = make_node(RoiAlignParams{.out_h = 1 + channels % 4,
                                    .out_w = 1 + channels % 7,
                                    .scale = 0.25F,
                                    .sampling_ratio = channels % 3,
                                    .alignment = static_cast<Alignment>(channels / 2 % 3),
                                    .mode = mode,
                                    .divide_first = channels % 2 == 0});
    inputs = with_separate_indices(normal(x), awkward_rois(x, 0.25F));
  }

  NodePtr node;
  Inputs inputs;
};

TEST_P(Sweep, RoiAlignAverage) {
  for (const int channels : channel_counts) {
    const AlignCase one(Mode::average, channels);
    check(one.node, one.inputs);
  }
}

TEST_P(Sweep, RoiAlignMax) {
  for (const Mode mode : {Mode::max_corner, Mode::max_sample}) {
    for (const int channels : channel_counts) {
      const AlignCase one(mode, channels);
      check(one.node, one.inputs);
    }
  }
}

TEST_P(Sweep, RoiAlignOnTinyMaps) {
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 3}});
  for (const Shape& x : {Shape{1, 9, 1, 1}, Shape{1, 20, 1, 5}, Shape{3, 16, 3, 2}}) {
    check(node, {normal(x), awkward_rois(x)});
  }
}

TEST_P(Sweep, RoiAlignOfNoBoxes) {
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 2}});
  const Inputs inputs{normal({1, 5, 4, 4}), Tensor({{0, 5}})};
  for (const PrimitiveDesc& desc : descriptors(*node, inputs)) {
    EXPECT_EQ(run(*node, desc, inputs)[0].shape(), (Shape{0, 5, 2, 2}));
  }
}

// On the map 4y + x, an average is the map's value at the bin's centre.
TEST_P(Sweep, RoiAlignAlignments) {
  const Inputs inputs =
      with_separate_indices(counting({1, 1, 4, 4}), tensor_of({1, 5}, {0, 2, 2, 6, 4}));
  const auto pooled = [&](const char* alignment) {
    return answer(make_node("RoiAlign", Dialect::openvino,
                            {{"pooled_h", 1},
                             {"pooled_w", 2},
                             {"spatial_scale", 0.5},
                             {"sampling_ratio", 2},
                             {"mode", "avg"},
                             {"aligned_mode", alignment}}),
                  inputs);
  };
  EXPECT_EQ(pooled("asymmetric"), (std::vector{7.5F, 8.5F}));
  EXPECT_EQ(pooled("half_pixel_for_nn"), (std::vector{5.F, 6.F}));
  EXPECT_EQ(pooled("half_pixel"), (std::vector{6.25F, 7.25F}));
}

TEST_P(Sweep, RoiAlignKindsOfMax) {
  const auto pooled = [](Mode mode, float sign) {
    const Tensor x = tensor_of({1, 1, 2, 2}, {4 * sign, 8 * sign, 12 * sign, 16 * sign});
    return answer(
        make_node(RoiAlignParams{.sampling_ratio = 1, .alignment = Alignment::plain, .mode = mode}),
        with_separate_indices(x, tensor_of({1, 5}, {0, 0, 0, 1, 1})))[0];
  };
  EXPECT_EQ(pooled(Mode::max_corner, 1), 4);
  EXPECT_EQ(pooled(Mode::max_corner, -1), -1);
  EXPECT_EQ(pooled(Mode::max_sample, 1), 10);
  EXPECT_EQ(pooled(Mode::max_sample, -1), 0);
}

TEST_P(Sweep, RoiAlignKeepsNanFromOutsideSamples) {
  const Tensor x = normal({1, 1, 4, 4});
  x.data<float>()[0] = std::numeric_limits<float>::quiet_NaN();
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 1}});
  EXPECT_EQ(answer(node, {x, tensor_of({1, 5}, {0, 9, 9, 12, 12})}), std::vector{0.F});
}

TEST_P(Sweep, PsRoiAlign) {
  for (const int depth : {1, 7, 8, 17, 33}) {
    const Shape x{2, int64_t{depth} * 6, 10, 11};
    check(make_node(PsRoiAlignParams{2, 3, 0.5F, depth % 3}), {normal(x), awkward_rois(x, 0.5F)});
  }
}

}  // namespace
}  // namespace roikit::test
