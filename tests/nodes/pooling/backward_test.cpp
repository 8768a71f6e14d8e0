// The pooling gradients, and RoiPool's argmax. tests/python/test_torch_training.py holds them
// against torchvision's autograd.
#include <cmath>

#include "perf/cases/compare.hpp"
#include "tests/support/gradients.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

struct Forward {
  NodePtr node;
  Inputs inputs;
};

NodePtr roi_align(int rows, int columns, int ratio) {
  return make_node(RoiAlignParams{
      .out_h = rows, .out_w = columns, .sampling_ratio = ratio, .boxes = BoxFormat::index_first});
}

// The same boxes as centres and sizes, each at another angle.
Tensor turned(const Tensor& rois) {
  std::vector<float> rows;
  for (int64_t row = 0; row < rois.shape()[0]; ++row) {
    const float* const r = rois.data<float>() + 5 * row;
    rows.insert(rows.end(), {r[0], (r[1] + r[3]) / 2, (r[2] + r[4]) / 2, r[3] - r[1], r[4] - r[2],
                             0.7F * static_cast<float>(row)});
  }
  return tensor_of({rois.shape()[0], 6}, rows);
}

// One call of each operator that has a gradient, with so many channels in its output.
std::vector<Forward> one_of_each(const Shape& map, const Tensor& rois, int rows, int columns) {
  const Tensor x = normal(map), groups = normal({map[0], map[1] * rows * columns, map[2], map[3]});
  const MultiLevelRoiAlignParams pyramid{.out_h = rows,
                                         .out_w = columns,
                                         .sampling_ratio = 2,
                                         .scales = {1, 0.5F},
                                         .canonical_size = 6,
                                         .canonical_level = 1};
  return {
      {roi_align(rows, columns, 0), {x, rois}},
      {make_node(RoiAlignParams{rows, columns, 1, 2}), with_separate_indices(x, rois)},
      {make_node(RoiPoolParams{rows, columns}), {x, rois}},
      {make_node(PsRoiAlignParams{rows, columns, 1, 2}), {groups, rois}},
      {make_node(PsRoiPoolParams{rows, columns}), {groups, rois}},
      {make_node(RoiAlignRotatedParams{rows, columns}), {x, turned(rois)}},
      {make_node(pyramid), {rois, x, normal({map[0], map[1], map[2] / 2 + 1, map[3] / 2 + 1})}}};
}

// The sum of the products, and of their sizes.
std::pair<double, double> dot(const Inputs& some, const Inputs& others) {
  double sum = 0, size = 0;
  for (std::size_t i = 0; i < some.size(); ++i) {
    const std::vector<float> a = values_of(some[i]), b = values_of(cases::to_planar(others[i]));
    for (std::size_t j = 0; j < a.size(); ++j) {
      sum += double{a[j]} * b[j];
      size += std::abs(double{a[j]} * b[j]);
    }
  }
  return {sum, size};
}

TEST_P(Sweep, GivesTheGradientOfAWorkedBox) {
  // Its one sample lies at (1.25, 0.5).
  const Inputs inputs{tensor_of({1, 1, 1, 1}, {8}),
                      tensor_of({1, 5}, {0, 1.25F, 0.5F, 2.25F, 1.5F}),
                      tensor_of<int64_t>({4}, {1, 1, 2, 3})};
  EXPECT_EQ(answer(make_backward(*roi_align(1, 1, 1)), inputs),
            (std::vector<float>{0, 3, 1, 0, 3, 1}));
}

TEST_P(Sweep, EveryGradientIsTheTransposeOfItsForwardPass) {
  const Shape map{2, 9, 13, 18};
  int turn = 0;
  for (const auto& [node, inputs] : one_of_each(map, random_rois(map, 9), 3, 2)) {
    const Problem backward = gradient_of(*node, inputs);
    const Tensor y = all_reference_outputs(*node, inputs)[0];
    for (const PrimitiveDesc& desc : descriptors(*backward.node, backward.inputs)) {
      const Inputs rounded = cases::rounded_inputs(*backward.node, backward.inputs, desc.precision);
      const auto [got, size] =
          dot(maps_among(*node, inputs), run(*backward.node, desc, rounded, 1 + ++turn % 2));
      // The errors of rounding to 16 bits have either sign, and mostly cancel.
      EXPECT_NEAR(got, dot({y}, {rounded[0]}).first,
                  size * (desc.precision == DataType::f32 ? 1e-6 : 5e-4))
          << node->op() << ", " << cases::describe(desc);
    }
  }
}

TEST_P(Sweep, GivesTheGradientsOfAwkwardBoxes) {
  const Shape map{2, 3, 11, 19};
  for (const auto& [node, inputs] : one_of_each(map, awkward_rois(map), 2, 3)) {
    const Problem backward = gradient_of(*node, inputs);
    check(backward.node, backward.inputs);
  }
}

TEST_P(LargeSweep, GivesGradientsAtAnyNumberOfChannels) {
  for (const int channels : {1, 8, 17, 33, 70, 129}) {
    const Shape map{2, channels, 9, 10};
    for (const auto& [node, inputs] : one_of_each(map, random_rois(map, 5), 2, 2)) {
      const Problem backward = gradient_of(*node, inputs);
      check(backward.node, backward.inputs);
    }
  }
}

TEST_P(LargeSweep, GivesGradientsOfLargeMapsManyBinsAndNoBoxes) {
  const std::vector<std::tuple<Shape, int, int, int>> sizes{{{1, 17, 150, 261}, 6, 2, 2},
                                                            {{1, 2, 20, 23}, 4, 19, 17},
                                                            {{3, 2, 12, 9}, 1300, 2, 1},
                                                            {{2, 2, 5, 5}, 0, 2, 2}};
  for (const auto& [map, boxes, rows, columns] : sizes) {
    for (const auto& [node, inputs] : one_of_each(map, random_rois(map, boxes), rows, columns)) {
      const Problem backward = gradient_of(*node, inputs);
      check(backward.node, backward.inputs, rounding, {.precision = DataType::f32});
    }
  }
}

TEST_P(LargeSweep, GivesGradientsOfBoxesWhosePlansAreNotStored) {
  const Options planar{Layout::ncsp, Layout::ncsp, DataType::f32};
  // On a wide map each adaptive plan may be long, so only the first of these have room.
  const Shape wide{1, 2, 3, 9000}, large{1, 1, 900, 900};
  const Problem many = gradient_of(*roi_align(2, 2, 0), {normal(wide), random_rois(wide, 200)});
  check(many.node, many.inputs, rounding, planar);
  const Problem whole =
      gradient_of(*make_node(RoiAlignRotatedParams{2, 2}),
                  {normal(large), tensor_of({1, 6}, {0, 450, 450, 800, 800, 0.3F})});
  check(whole.node, whole.inputs, {1e-10, 1e-4}, planar);
}

TEST_P(LargeSweep, GradientsHaveTheSameBitsOnEveryRunAndAtAnyThreadCount) {
  const Shape map{2, 20, 40, 50};
  for (const auto& [node, inputs] : one_of_each(map, random_rois(map, 150), 3, 3)) {
    const Problem backward = gradient_of(*node, inputs);
    std::vector<Tensor> first;
    for (const PrimitiveDesc& desc :
         descriptors(*backward.node, backward.inputs, {.precision = DataType::f32})) {
      for (const int threads : {1, 7}) {
        const std::vector<Tensor> all = run(*backward.node, desc, backward.inputs, threads);
        for (std::size_t i = 0; i < all.size(); ++i) {
          if (first.size() == i) first.push_back(cases::to_planar(all[i]));
          ASSERT_TRUE(same_bits(cases::to_planar(all[i]), first[i]))
              << node->op() << ", " << cases::describe(desc);
        }
      }
    }
  }
}

TEST_P(Sweep, AnInfiniteGradientReachesOnlyItsBinsPixels) {
  const Shape map{1, 2, 12, 12};
  for (const auto& [node, inputs] :
       one_of_each(map, tensor_of({1, 5}, {0, 1, 2, 9.3F, 8.4F}), 2, 2)) {
    const Problem backward = gradient_of(*node, inputs);
    backward.inputs[0].data<float>()[1] = INFINITY;
    check(backward.node, backward.inputs, rounding, {.precision = DataType::f32});
  }
}

TEST_P(Sweep, TakesArgmaxInEitherWidth) {
  const NodePtr node = make_backward(*make_node(RoiPoolParams{1, 3}));
  Inputs inputs{tensor_of({1, 1, 1, 3}, {1, 2, 4}), tensor_of({1, 5}, {0, 0, 0, 2, 0}),
                tensor_of<int32_t>({1, 1, 1, 3}, {2, -1, 2}),
                tensor_of<int32_t>({4}, {1, 1, 1, 3})};
  EXPECT_EQ(answer(node, inputs), (std::vector<float>{0, 0, 5}));
  inputs[2] = tensor_of<int64_t>({1, 1, 1, 3}, {0, 1, -1});
  EXPECT_EQ(answer(node, inputs), (std::vector<float>{1, 2, 0}));
  for (const int64_t place : {int64_t{3}, int64_t{-2}, int64_t{1} << 32}) {
    inputs[2] = tensor_of<int64_t>({1, 1, 1, 3}, {0, place, 1});
    EXPECT_REFUSED(answer(node, inputs), "argmax holds " + std::to_string(place), "[0, 3)");
  }
}

TEST_P(Sweep, RefusesABadBatchIndexInAGradient) {
  const Shape map{2, 2, 6, 6};
  for (const auto& [node, inputs] : one_of_each(map, random_rois(map, 4), 2, 2)) {
    const Problem backward = gradient_of(*node, inputs);
    if (backward.node->input(2).name == "batch_indices") continue;
    const float good = std::exchange(backward.inputs[1].data<float>()[0], 2);
    EXPECT_REFUSED(answer(backward.node, backward.inputs), "batch index", "is 2", "[0, 2)");
    backward.inputs[1].data<float>()[0] = good;
  }
}

class Argmax : public Sweep {
 protected:
  static void check_both(const NodePtr& node, const Inputs& inputs, Options options = {}) {
    options.optional_outputs = true;
    int turn = 0;
    for (const PrimitiveDesc& desc : descriptors(*node, inputs, options)) {
      const Inputs rounded = cases::rounded_inputs(*node, inputs, desc.precision);
      ASSERT_EQ(cases::difference(run(*node, desc, rounded, 1 + ++turn % 3),
                                  all_reference_outputs(*node, rounded), exact),
                "")
          << cases::describe(desc) << " on " << to_string(inputs[0].shape());
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Argmax,
                         testing::Values(Target{"ref", Device::cpu, Isa::ref},
                                         Target{"avx2", Device::cpu, Isa::avx2},
                                         Target{"avx512", Device::cpu, Isa::avx512},
                                         Target{"cuda", Device::cuda, Isa::ref}),
                         name_of);

TEST_P(Argmax, IsTheFirstLargestPixelOrNone) {
  const NodePtr node = make_node(RoiPoolParams{1, 3});
  const Inputs inputs{tensor_of({1, 1, 2, 4}, {1, 7, NAN, -INFINITY, 7, NAN, NAN, NAN}),
                      tensor_of({1, 5}, {0, 0, 0, 5, 1})};
  EXPECT_EQ(values_of<int32_t>(all_reference_outputs(*node, inputs)[1]),
            (std::vector<int32_t>{1, -1, -1}));
  check_both(node, inputs);
}

TEST_P(Argmax, GoesWithTheSameMaxima) {
  for (const int channels : {3, 40}) {
    const Shape map{2, channels, 11, 19};
    const NodePtr node = make_node(RoiPoolParams{3, 2});
    const Inputs inputs{normal(map), awkward_rois(map)};
    check_both(node, inputs);
    EXPECT_TRUE(same_bits(all_reference_outputs(*node, inputs)[0],
                          cases::reference_outputs(*node, inputs, DataType::f32, 1)[0]));
  }
}

TEST_P(Argmax, IsFoundOnLargeMapsAndInManyBins) {
  const Options f32{.precision = DataType::f32};
  const Shape large{1, 17, 330, 330}, small{1, 70, 9, 30};
  check_both(make_node(RoiPoolParams{2, 2}),
             {normal(large), tensor_of({2, 5}, {0, 0, 0, 329, 329, 0, 100, 200, 104, 260})}, f32);
  check_both(make_node(RoiPoolParams{19, 17}), {normal(small), random_rois(small, 3)}, f32);
}

TEST(Backward, RefusesWhatHasNoGradient) {
  EXPECT_REFUSED(
      make_backward(*make_node(RoiAlignParams{.mode = RoiAlignParams::Mode::max_corner})),
      "RoiAlignBackward", "mode is max");
  EXPECT_REFUSED(
      make_backward(*make_node(RoiPoolParams{.method = RoiPoolParams::Method::bilinear})),
      "method is bilinear");
  EXPECT_REFUSED(make_backward(*make_node(PsRoiPoolParams{.vote = true})), "vote is on");
  EXPECT_REFUSED(make_backward(*make_node(NmsParams{})), "Nms has no gradient");
}

TEST(Backward, RefusesShapesThatDoNotFit) {
  const NodePtr node = make_node("RoiAlignBackward", Dialect::torchvision, {{"output_size", 2}});
  const auto shapes = [&](const Shape& grad_y, const std::vector<int64_t>& x) {
    return node->output_shapes(
        {{nullptr, {grad_y}}, {nullptr, {{3, 5}}}, TensorView(x.data(), {std::ssize(x)})});
  };
  EXPECT_EQ(shapes({3, 4, 2, 2}, {1, 4, 5, 6}).at(0), (Shape{1, 4, 5, 6}));
  EXPECT_REFUSED(shapes({2, 4, 2, 2}, {1, 4, 5, 6}), "grad_y", "[2, 4, 2, 2]", "[3, 4, 2, 2]");
  EXPECT_REFUSED(shapes({3, 4, 2, 2}, {1, 5, 5, 6}), "x_shape", "[1, 5, 5, 6]", "[1, 4, H, W]");
  EXPECT_REFUSED(shapes({3, 4, 2, 2}, {1, 4, 0, 6}), "x_shape", "at least 1");
  EXPECT_REFUSED(shapes({3, 4, 2, 2}, {1, 4, -5, 6}), "x_shape", "-5");
  EXPECT_REFUSED(shapes({3, 4, 2, 2}, {5, 6}), "x_shape", "[2]", "[4]");
}

}  // namespace
}  // namespace roikit::test
