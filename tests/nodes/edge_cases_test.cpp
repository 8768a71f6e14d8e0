// Kinds of fault that users have met in other engines, each with an input that would show it.
// scale_test.cpp has those that need large inputs, and tests/python those of strides.
#include <cmath>
#include <numeric>

#include "base/elements.hpp"
#include "nodes/selection/rotated_overlap.hpp"
#include "perf/cases/compare.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

Tensor ramp(int height, int width) {
  Tensor x({{1, 1, height, width}});
  for (int i = 0; i < height * width; ++i)
    x.data<float>()[i] =
        static_cast<float>(10 * (i / width) + i % width);  // NOLINT(bugprone-integer-division)
  return x;
}

Tensor filled(const Shape& shape, float value) {
  return tensor_of(shape, std::vector(shape.elements(), value));
}
Tensor roi(float x1, float y1, float x2, float y2, float image = 0) {
  return tensor_of({1, 5}, {image, x1, y1, x2, y2});
}

NodePtr align(int size, int ratio, bool aligned = true) {
  return make_node("RoiAlign", Dialect::torchvision,
                   {{"output_size", size}, {"sampling_ratio", ratio}, {"aligned", aligned}});
}
NodePtr nms(double threshold) {
  return make_node("Nms", Dialect::torchvision, {{"iou_threshold", threshold}});
}

// One of each pooling operator that takes `x` and `rois [R, 5]`, for channels that 4 divides.
std::vector<NodePtr> poolers(int channels) {
  return {align(2, 0),
          make_node(RoiAlignParams{
              2, 2, 1, 0, {}, RoiAlignParams::Mode::max_corner, false, BoxFormat::index_first}),
          make_node(RoiAlignParams{
              2, 2, 1, 0, {}, RoiAlignParams::Mode::max_sample, false, BoxFormat::index_first}),
          make_node(RoiPoolParams{2, 2}),
          make_node(PsRoiAlignParams{2, 2}),
          make_node(PsRoiPoolParams{2, 2}),
          make_node(DeformablePsRoiPoolParams{channels / 4, 2, 1, 2, 2})};
}

// Every descriptor of this target gives `want` at the start of its first output.
class Fault : public Sweep {
 protected:
  static void expect_start(const NodePtr& node, const Inputs& inputs,
                           const std::vector<float>& want) {
    for (const PrimitiveDesc& desc : descriptors(*node, inputs)) {
      const std::vector<float> got = values_of(cases::to_planar(run(*node, desc, inputs)[0]));
      const float share = desc.precision == DataType::f32   ? 1e-6F
                          : desc.precision == DataType::f16 ? 0x1p-11F
                                                            : 0x1p-8F;
      for (std::size_t i = 0; i < want.size(); ++i)
        ASSERT_NEAR(got.at(i), want[i], share * std::abs(want[i]))
            << cases::describe(desc) << " at " << i;
    }
  }
  static std::vector<int64_t> kept(const NodePtr& node, const Inputs& inputs, int threads = 1) {
    const std::vector<Tensor> outputs =
        run(*node, descriptors(*node, inputs).at(0), inputs, threads);
    return values_of<int64_t>(cases::valid_rows(outputs, 0, 1));
  }
};

TEST_P(Fault, GeometryInLowPrecision) {
  // Their areas are past the largest f16.
  const Tensor boxes =
      converted(tensor_of({2, 4}, {0, 0, 300, 300, 1, 1, 301, 301}), DataType::f16, Layout::ncsp);
  EXPECT_EQ(kept(nms(0.5), {boxes, tensor_of({2}, {2, 1})}), std::vector<int64_t>{0});
  for (const NodePtr& node : poolers(4))
    check(node, {normal({1, 4, 3, 1100}), roi(1001.3F, 0, 1004.1F, 2)});
}

TEST_P(Fault, RoiAlignHalfPixelConventions) {
  const Inputs inputs = with_separate_indices(ramp(6, 6), roi(1, 1, 3, 3));
  const auto node = [](const char* mode) {
    return make_node(
        "RoiAlign", Dialect::onnx,
        {{"output_height", 4}, {"output_width", 4}, {"coordinate_transformation_mode", mode}});
  };
  expect_start(node("half_pixel"), inputs, {8.25, 8.75, 9.25, 9.75});
  expect_start(node("output_half_pixel"), inputs, {13.75, 14.25, 14.75, 15.25});
}

TEST_P(Fault, RoiAlignHasTwoMeaningsOfMax) {
  const Inputs inputs = with_separate_indices(filled({1, 1, 4, 4}, 1), roi(1, 1, 2, 2));
  expect_start(make_node("RoiAlign", Dialect::onnx,
                         {{"mode", "max"},
                          {"sampling_ratio", 1},
                          {"coordinate_transformation_mode", "output_half_pixel"}}),
               inputs, {0.25});
  expect_start(make_node("RoiAlign", Dialect::openvino,
                         {{"mode", "max"},
                          {"sampling_ratio", 1},
                          {"pooled_h", 1},
                          {"pooled_w", 1},
                          {"spatial_scale", 1}}),
               inputs, {1});
}

TEST_P(Fault, PoolsBoxesSmallerThanAPixel) {
  expect_start(align(1, 1), {ramp(6, 6), roi(2, 2, 2.2F, 2.2F)}, {17.6F});
  expect_start(align(1, 0), {ramp(6, 6), roi(2, 2, 2, 2)}, {0});
  for (const NodePtr& node : poolers(4)) check(node, {normal({1, 4, 6, 6}), roi(2, 2, 2, 2)});
}

TEST_P(Fault, Ties) {
  constexpr int count = 5000;
  std::vector<float> boxes, scores;
  for (int i = 0; i < count; ++i) {
    // Ten piles, each of which holds every score many times.
    const auto left = static_cast<float>(i % 10 * 100 + i % 3);
    boxes.insert(boxes.end(), {left, 0, left + 50, 50});
    scores.push_back(static_cast<float>(i / 10 % 8));  // NOLINT(bugprone-integer-division)
  }
  std::vector<int64_t> want(10);
  std::iota(want.begin(), want.end(), 70);
  for (const int threads : {1, 2, 7, 1})
    EXPECT_EQ(kept(nms(0.5), {tensor_of({count, 4}, boxes), tensor_of({count}, scores)}, threads),
              want);
}

TEST_P(Fault, RoiPoolRoundsItsBinsAsTheDialectDoes) {
  // In f32, 7 * (57 / 7) is above 57, so the last bin takes in one more column.
  const Inputs inputs{ramp(1, 60), roi(0, 0, 56, 0)};
  expect_start(make_node("RoiPool", Dialect::torchvision, {{"output_size", {1, 7}}}), inputs,
               {8, 16, 24, 32, 40, 48, 57});
  expect_start(make_node("RoiPool", Dialect::openvino,
                         {{"pooled_h", 1}, {"pooled_w", 7}, {"spatial_scale", 1}}),
               inputs, {8, 16, 24, 32, 40, 48, 56});
}

TEST_P(Fault, StaleOutput) {
  const NodePtr node = make_node(DetectionOutputParams{.keep_top_k = 2});
  const Inputs hit{filled({1, 4}, 0), tensor_of({1, 2}, {0, 0.9F}),
                   tensor_of({1, 2, 4}, {0, 0, 1, 1, 1, 1, 1, 1})};
  const PrimitiveDesc desc = descriptors(*node, hit).at(0);
  const Primitive primitive = node->create(desc);
  Context context = graph::context_for(desc.device);
  const Tensor out = graph::allocated({1, 1, 2, 7}, desc.outputs[0], context);
  const auto detect = [&](const Tensor& scores) {
    const auto staged = [&](const Tensor& host) {
      return graph::staged(host, desc.inputs[0], context);
    };
    const Tensor deltas = staged(hit[0]), confidences = staged(scores), priors = staged(hit[2]);
    primitive.execute(context, {deltas, confidences, priors}, {out});
    return values_of(graph::on_host(out, desc.device, context));
  };
  EXPECT_EQ(detect(hit[1]), (std::vector<float>{0, 1, 0.9F, 0, 0, 1, 1, -1, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(detect(filled({1, 2}, 0)),
            (std::vector<float>{-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST_P(Fault, EmptyInput) {
  Context context = graph::context_for(GetParam().device);
  const Tensor x = normal({3, 4, 6, 6}), none({{0, 5}});
  for (const NodePtr& node : poolers(4)) {
    for (const PrimitiveDesc& desc : descriptors(*node, {x, none})) {
      const Primitive primitive = node->create(desc);
      const Tensor map = graph::staged(x, desc.inputs[0], context);
      const TensorView rois(nullptr, none.desc()),
          y(nullptr, primitive.output_desc(0, {map, rois}));
      EXPECT_EQ(y.shape().elements(), 0);
      primitive.execute(context, {map, rois}, {y});
      context.synchronize();
    }
    check(node, {x, tensor_of({3, 5}, {0, 1, 1, 4, 4, 0, 0, 2, 3, 5, 2, 1, 0, 5, 5})});
  }
  EXPECT_TRUE(kept(nms(0.5), {Tensor({{0, 4}}), Tensor({{0}})}).empty());
}

TEST_P(Fault, BadBatchIndex) {
  const Tensor x = normal({1, 4, 6, 6});
  for (const NodePtr& node : poolers(4)) {
    if (descriptors(*node, {x, roi(1, 1, 4, 4)}).empty()) continue;
    for (const float image : {1.F, -2.F, 3e9F, NAN})
      EXPECT_REFUSED(answer(node, {x, roi(1, 1, 4, 4, image)}), "index");
    EXPECT_EQ(answer(node, {x, roi(1, 1, 4, 4, 0.5F)}), answer(node, {x, roi(1, 1, 4, 4)}));
  }
  const NodePtr mnn = make_node("RoiPool", Dialect::mnn,
                                {{"pooledHeight", 1}, {"pooledWidth", 1}, {"spatialScale", 1}});
  expect_start(mnn, {x, roi(1, 1, 4, 4, 1)}, {0, 0, 0, 0});
}

// Walking every sample would take hours.
TEST_P(Fault, PoolsHugeBoxesWithAdaptiveSampling) {
  const Tensor x = normal({1, 4, 8, 8});
  check(align(7, 0), {x, roi(0, 0, 1e6F, 1e6F)});
  for (const NodePtr& node : poolers(4)) check(node, {x, roi(0, 0, 1e6F, 1e6F)});
  check(make_node(RoiAlignRotatedParams{7, 7}),
        {x, tensor_of({1, 6}, {0, 4, 4, 1e6F, 1e6F, 0.3F})});
  check(make_node(MultiLevelRoiAlignParams{7, 7, 0, {1, 0.5F}}), {roi(0, 0, 1e6F, 1e6F), x, x});
}

TEST_P(Fault, NanAndInfinity) {
  const NodePtr decode = make_node(DetectionOutputParams{.keep_top_k = 3});
  const Inputs ssd{tensor_of({1, 12}, {NAN, 0, 0, 0, 0, 0, 1000, 0, 0, 0, 0, 0}),
                   tensor_of({1, 6}, {0, 0.9F, 0, 0.8F, 0, 0.7F}),
                   tensor_of({1, 2, 12}, {1, 1, 4, 4, 1, 1, 4, 4, 1, 1, 4, 4,
                                          1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1})};
  const std::vector<float> rows = answer(decode, ssd);
  std::vector<float> boxes, rois;
  for (auto row = rows.begin(); row != rows.end(); row += 7) {
    boxes.insert(boxes.end(), row + 3, row + 7);
    rois.insert(rois.end(), {0, row[3], row[4], row[5], row[6]});
  }
  EXPECT_TRUE(std::isnan(boxes[0]) && std::isinf(boxes[4]));
  EXPECT_EQ(std::vector(boxes.begin() + 8, boxes.end()), (std::vector<float>{1, 1, 4, 4}));
  EXPECT_EQ(kept(nms(0.5), {tensor_of({3, 4}, boxes), tensor_of({3}, {3, 2, 1})}),
            (std::vector<int64_t>{0, 1, 2}));
  expect_start(align(1, 0), {ramp(6, 6), tensor_of({3, 5}, rois)}, {0, 0, 22});
}

// `check` puts NaN in an input's padding, and wants zeros in an output's.
TEST_P(Fault, PoolsWithoutLeakingPaddingLanes) {
  for (const int channels : {1, 3, 5, 17}) {
    const Tensor x = normal({1, channels, 6, 6}), grouped = normal({1, 4 * channels, 6, 6});
    check(align(2, 2), {x, roi(1, 1, 4, 4)});
    for (const NodePtr& node : poolers(4 * channels)) check(node, {grouped, roi(1, 1, 4, 4)});
    check(make_node(YoloBoxHeadParams{1, channels}), {normal({1, 5 + channels, 2, 3})});
  }
}

TEST_P(Fault, HeightAndWidthSwapped) {
  const Inputs sizes{tensor_of<int32_t>({2}, {1, 1}), tensor_of<int32_t>({2}, {100, 200})};
  expect_start(make_node("PriorBox", Dialect::openvino, {{"min_size", 20}}), sizes,
               {0.45F, 0.4F, 0.55F, 0.6F});
  const std::vector<float> boxes =
      answer(make_node(YoloBoxParams{{{8, 8}}}),
             {filled({1, 6, 2, 4}, 0), tensor_of<int32_t>({1, 2}, {100, 200})});
  EXPECT_FLOAT_EQ((boxes[0] + boxes[2]) / 2, 0.125F * 200);
  EXPECT_FLOAT_EQ((boxes[1] + boxes[3]) / 2, 0.25F * 100);
}

TEST_P(Fault, RotatedOverlap) {
  const std::vector<float> box{0, 0, 180.6422271729F, 136.3633728027F, 0.9559648633F};
  std::vector<float> twice = box;
  twice.insert(twice.end(), box.begin(), box.end());
  const auto survivors = [&](float threshold) {
    const NodePtr node = make_node(NmsRotatedParams{});
    const Inputs inputs{tensor_of({1, 2, 5}, twice), tensor_of({1, 1, 2}, {2, 1}),
                        tensor_of<int64_t>({1}, {9}), tensor_of({1}, {threshold}),
                        tensor_of({1}, {0})};
    return values_of<int64_t>(run(*node, descriptors(*node, inputs).at(0), inputs).back())[0];
  };
  EXPECT_EQ(survivors(0.999999F), 1);
  EXPECT_EQ(survivors(1), 2);
  const Rotated own = Rotated::of(box[0], box[1], box[2], box[3], box[4]);
  for (int i = 0; i < 2000; ++i) {
    const float nudge = std::ldexp(static_cast<float>(i % 61 - 30), -(i % 29));
    const float both =
        common_area(own, Rotated::of(i % 2 == 0 ? nudge : 0, 0, box[2], box[3], box[4] + nudge));
    ASSERT_TRUE(both >= 0 && both <= own.area) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(, Fault, testing::ValuesIn(all_targets()), name_of);

}  // namespace
}  // namespace roikit::test
