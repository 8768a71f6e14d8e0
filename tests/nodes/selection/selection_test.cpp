// The operators that rank and suppress.
#include <numbers>
#include <random>

#include "nodes/selection/rotated_overlap.hpp"
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Indices = std::vector<int64_t>;

// In [0, 1), in so many steps that there are ties.
Tensor scores_of(const Shape& shape, int steps = 1000) {
  Tensor scores({shape});
  std::mt19937 random(steps);
  std::generate_n(scores.data<float>(), shape.elements(),
                  [&] { return static_cast<float>(random() % steps) / static_cast<float>(steps); });
  return scores;
}

// Crowded boxes of many sizes, with some that are inverted, flat or not finite. The last axis has
// corners or, if it has 5 numbers, a centre, a size and an angle.
Tensor boxes_of(const Shape& shape, float extent = 100, bool finite = false) {
  Tensor boxes({shape});
  const int64_t numbers = shape[shape.rank() - 1];
  std::mt19937 random(7);
  const auto unit = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  for (int64_t i = 0; i < shape.elements() / numbers; ++i) {
    float* box = boxes.data<float>() + i * numbers;
    const float size = extent * (0.02F + unit() * unit() / 2);
    for (int axis = 0; axis < 2; ++axis) {
      box[axis] = extent * unit();
      box[axis + 2] = size * (0.5F + unit()) + (numbers == 4 ? box[axis] : 0);
    }
    if (numbers == 5) box[4] = 7 * unit();
    if (i % 50 == 7)
      box[i % 4] = std::array{-extent, 0.F, NAN, INFINITY}.at(i / 50 % (finite ? 2 : 4));
  }
  return boxes;
}

Tensor limit(int64_t value) { return tensor_of<int64_t>({1}, {value}); }
Tensor number(float value) { return tensor_of({1}, {value}); }

Indices selected(const NodePtr& node, const PrimitiveDesc& desc, const Inputs& inputs) {
  return values_of<int64_t>(cases::as_the_engine_gives(*node, run(*node, desc, inputs))[0]);
}

TEST_P(Sweep, NmsOfOneList) {
  for (const int count : {0, 1, 15, 17, 64, 300, 1100}) {
    for (const double threshold : {0.0, 0.3, 0.7, 1.0}) {
      Inputs inputs{boxes_of({count, 4}), scores_of({count}, 50)};
      if (count > 3) inputs[1].data<float>()[3] = NAN;
      check(make_node(NmsParams{.iou_threshold = threshold}), inputs, exact);
      Indices groups(count);
      for (int i = 0; i < count; ++i) groups[i] = (i % 3 - 1) * (int64_t{1} << 40);
      inputs.push_back(tensor_of({count}, groups));
      check(make_node(NmsParams{.iou_threshold = threshold}), inputs, exact);
    }
  }
}

TEST_P(Sweep, NmsByClass) {
  for (const Shape& s :
       {Shape{2, 3, 400}, Shape{1, 70, 65}, Shape{0, 2, 5}, Shape{2, 0, 5}, Shape{1, 2, 0}}) {
    for (const int64_t most : {int64_t{-1}, int64_t{5}, INT64_MAX}) {
      check(make_node("Nms", Dialect::onnx, {{"center_point_box", most == 5}}),
            {boxes_of({s[0], s[2], 4}), scores_of(s), limit(most), number(0.4F), number(0.3F)},
            exact);
    }
  }
}

TEST_P(Sweep, NmsAtTheThreshold) {
  // Their IoU is 3 / 10, which in f32 is above 0.3.
  const Tensor boxes = tensor_of({2, 4}, {0, 0, 10, 1, 0, 0, 3, 1}),
               scores = tensor_of({2}, {0.5, 0.5});
  const NodePtr one_list = make_node("Nms", Dialect::torchvision, {{"iou_threshold", 0.3}}),
                onnx = make_node("Nms", Dialect::onnx, {});
  EXPECT_EQ(selected(one_list, descriptors(*one_list, {boxes, scores})[0], {boxes, scores}),
            Indices{0});
  Inputs inputs{tensor_of({1, 2, 4}, values_of(boxes)), tensor_of({1, 1, 2}, values_of(scores)),
                limit(9), number(0.3F)};
  const PrimitiveDesc desc = descriptors(*onnx, inputs)[0];
  EXPECT_EQ(selected(onnx, desc, inputs), (Indices{0, 0, 0, 0, 0, 1}));
  inputs[3] = number(1.5F);
  EXPECT_REFUSED(run(*onnx, desc, inputs), "iou_threshold is 1.5; must be in [0, 1]");
}

TEST_P(LargeSweep, NmsHasNoCapAndNeedsLinearMemory) {
  const NodePtr node = make_node(NmsParams{});
  std::vector<float> corners;
  for (int i = 0; i < 100000; ++i) {
    const int place = i % 8000, row = place / 100;
    const auto x = static_cast<float>(place % 100), y = static_cast<float>(row);
    corners.insert(corners.end(), {x, y, x + 1, y + 1});
  }
  const Inputs inputs{tensor_of({100000, 4}, corners), scores_of({100000}, 1)};
  const PrimitiveDesc desc = descriptors(*node, inputs)[0];
  Indices want(8000);
  std::iota(want.begin(), want.end(), 0);
  EXPECT_EQ(selected(node, desc, inputs), want);
  EXPECT_LT(cases::Trial(*node, desc, inputs, 1).scratch_bytes(), 100U * 100000);
}

TEST_P(LargeSweep, NmsOfManyBoxes) {
  check(make_node(NmsParams{.iou_threshold = 0.6}), {boxes_of({9000, 4}), scores_of({9000})},
        exact);
}

TEST_P(Sweep, NmsRotated) {
  for (const bool by_score : {false, true}) {
    for (const int count : {0, 40, 600}) {
      check(
          make_node(NmsRotatedParams{by_score, by_score, by_score ? DataType::i64 : DataType::i32}),
          {boxes_of({2, count, 5}), scores_of({2, 3, count}, 40), limit(500), number(0.3F),
           number(0.1F)},
          exact);
    }
  }
}

TEST_P(Sweep, NmsRotatedKeepsUnsoundBoxesAndLetsThemSuppressNone) {
  const NodePtr node = make_node(NmsRotatedParams{});
  const std::vector<float> sound{0, 0, 4, 4, 0};
  std::vector<std::vector<float>> unsound{{0, 0, -4, -4, 0}, {0, 0, -4, 4, 0}, {0, 0, 0, 4, 0}};
  for (std::size_t field = 0; field < sound.size(); ++field) {
    for (const float value : {NAN, INFINITY, -INFINITY}) unsound.emplace_back(sound)[field] = value;
  }
  for (std::vector<float> boxes : unsound) {
    boxes.insert(boxes.end(), sound.begin(), sound.end());
    for (const float first : {0.9F, 0.7F}) {
      const Inputs inputs{tensor_of({1, 2, 5}, boxes), tensor_of({1, 1, 2}, {first, 0.8F}),
                          limit(9), number(0.1F), number(0)};
      EXPECT_EQ(selected(node, descriptors(*node, inputs)[0], inputs).size(), 2U * 3)
          << testing::PrintToString(boxes);
    }
  }
}

TEST_P(CpuSweep, NmsLeavesTheFillerToAHostThatSkipsIt) {
  const NodePtr node = make_node("Nms", Dialect::onnx, {});
  const Inputs inputs{boxes_of({1, 500, 4}), scores_of({1, 8, 500}), limit(INT64_MAX), number(0.5F),
                      number(0.99F)};
  const PrimitiveDesc desc = descriptors(*node, inputs)[0];
  const std::vector<Tensor> want = run(*node, desc, inputs);
  const Tensor rows = tensor_of(want[0].shape(), Indices(want[0].shape().elements(), 7)),
               count = limit(0);
  Context context;
  node->create(desc).execute(context, std::vector<TensorView>(inputs.begin(), inputs.end()),
                             {rows, count}, Filler::skipped);
  Indices expected = values_of<int64_t>(cases::valid_rows(want, 0, 1));
  expected.resize(rows.shape().elements(), 7);
  EXPECT_EQ(values_of<int64_t>(rows), expected);
}

TEST(RotatedOverlap, IsExactOnKnownShapes) {
  const Rotated odd = Rotated::of(3, 4, 180.6422271729F, 136.3633728027F, 0.9559648633F),
                square = Rotated::of(0, 0, 2, 2, 0);
  EXPECT_EQ(common_area(odd, odd), odd.area);
  // A square and the same turned by an eighth share an octagon.
  EXPECT_NEAR(common_area(square, Rotated::of(0, 0, 2, 2, std::numbers::pi_v<float> / 4)),
              8 * (std::numbers::sqrt2 - 1), 1e-5);
  EXPECT_EQ(common_area(square, Rotated::of(1, 1, 2, 2, 0)), 1);
  EXPECT_EQ(common_area(square, Rotated::of(2, 0, 2, 2, 0)), 0);
  EXPECT_NEAR(common_area(square, Rotated::of(0, 0, 9, 9, 1)), 4, 1e-5);
}

TEST_P(Sweep, DetectionOutput) {
  constexpr int64_t priors = 300, classes = 5;
  for (int turn = 0; turn < 24; ++turn) {
    const DetectionOutputParams p{.score_threshold = 0.5F,
                                  .top_k = std::array{-1, 40, 0, 200}.at(turn % 4),
                                  .keep_top_k = std::array{25, -1, 700}.at(turn % 3),
                                  .background = turn % 5 == 1 ? -1 : 0,
                                  .best_class_only = turn % 5 == 0,
                                  .centre_size = turn % 2 == 0,
                                  .share_location = turn % 7 != 3,
                                  .normalized = turn < 16,
                                  .input_height = 2,
                                  .input_width = 3,
                                  .clip_before = turn % 6 == 2,
                                  .clip_after = turn % 6 == 5};
    const int64_t size = p.normalized ? 4 : 5;
    const std::vector<float> corners = values_of(boxes_of({priors, 4}, 1, true));
    std::vector<float> rows(2 * priors * size, 0.1F);
    for (int64_t i = 0; i < 4 * priors; ++i) rows[i / 4 * size + size - 4 + i % 4] = corners[i];
    if (!p.normalized) rows[std::size_t{5} * 250] = -1;
    check(make_node(p),
          {normal({2, 4 * priors * (p.share_location ? 1 : classes)}),
           scores_of({2, priors * classes}, 30), tensor_of({1, 2, priors * size}, rows)},
          exact);
  }
}

// The best candidates suppress one another, so the cut must be filled from far down the ranks.
TEST_P(Sweep, DetectionOutputLooksPastTheBestCandidates) {
  std::vector<float> priors, conf;
  for (int i = 0; i < 20; ++i) {
    const float x = i < 19 ? 0 : 0.5F;
    priors.insert(priors.end(), {x, 0, x + 0.5F, 1});
    conf.insert(conf.end(), {0, i < 19 ? 0.9F : 0.01F});
  }
  const std::vector<float> rows =
      answer(make_node(DetectionOutputParams{.keep_top_k = 2, .variance_in_target = true}),
             {tensor_of({1, 80}, std::vector<float>(80)), tensor_of({1, 40}, conf),
              tensor_of({1, 1, 80}, priors)});
  EXPECT_EQ(rows, (std::vector<float>{0, 1, 0.9F, 0, 0, 0.5F, 1, 0, 1, 0.01F, 0.5F, 0, 1, 1}));
}

TEST_P(Sweep, DetectionOutputMarksTheEnd) {
  const NodePtr node =
      make_node(DetectionOutputParams{.keep_top_k = 3, .variance_in_target = true});
  const auto detect = [&](float score) {
    return answer(node, {tensor_of({1, 4}, {0, 0, 0, 0}), tensor_of({1, 2}, {1, score}),
                         tensor_of({1, 1, 4}, {0, 0, 1, 0.5})});
  };
  std::vector<float> one{0, 1, 0.25F, 0, 0, 1, 0.5F, -1}, none{-1};
  one.resize(21);
  none.resize(21);
  EXPECT_EQ(detect(0.25F), one);
  EXPECT_EQ(detect(0), none);
}

TEST_P(Sweep, GenerateProposals) {
  for (const int images : {0, 1, 3}) {
    for (const bool inclusive : {false, true}) {
      std::vector<float> info;
      for (int i = 0; i < images; ++i)
        info.insert(info.end(), {90, 110, 1 + static_cast<float>(i)});
      const Inputs inputs{tensor_of({images, 3}, info), boxes_of({20, 21, 3, 4}),
                          normal({images, 12, 20, 21}), scores_of({images, 3, 20, 21}, 99)};
      check(make_node(GenerateProposalsParams{3, 0.5F, 1100, inclusive ? 70 : 2000, inclusive,
                                              inclusive ? DataType::i32 : DataType::i64}),
            inputs, exact);
    }
  }
}

TEST_P(Sweep, SelectDetections) {
  using Source = SelectDetectionsParams::Source;
  for (int turn = 0; turn < 18; ++turn) {
    const auto source = static_cast<Source>(turn % 3);
    const int64_t count = turn < 15 ? 330 : 0;
    const SelectDetectionsParams p{.source = source,
                                   .centres = turn % 2 == 0,
                                   .logits = turn % 9 == 0,
                                   .score_threshold = 0.6F,
                                   .best_class_only = turn % 4 < 2,
                                   .across_classes = turn % 5 == 0,
                                   .background = turn % 7 - 1,
                                   .most = turn % 2 == 0 ? 20 : 900,
                                   .most_candidates = 700};
    const Inputs inputs =
        source == Source::boxes_and_scores
            ? Inputs{boxes_of({2, count, 4}, 100, true), scores_of({2, count, 7}, 60)}
            : Inputs{scores_of(
                  source == Source::yolo_v5 ? Shape{2, count, 12} : Shape{2, 11, count}, 60)};
    check(make_node(p), inputs, {0, 1e-7});
  }
}

TEST(BadSelection, IsNamed) {
  const TensorDesc one{{1}}, most{{1}, DataType::i64};
  EXPECT_REFUSED(make_node("Nms", Dialect::torchvision, {{"iou_threshold", -0.1}}),
                 "iou_threshold is -0.1");
  EXPECT_REFUSED(make_node(NmsParams{})->prepare({{{3, 4}}, {{2}}}), "scores", "[2]", "[3]");
  EXPECT_REFUSED(make_node(NmsRotatedParams{})->prepare({{{1, 3, 4}}, {{1, 1, 3}}, most, one, one}),
                 "boxes", "[N, B, 5]");
  EXPECT_REFUSED(make_node(DetectionOutputParams{})->prepare({{{1, 8}}, {{1, 5}}, {{1, 2, 8}}}),
                 "conf", "P = 2");
  EXPECT_REFUSED(make_node(GenerateProposalsParams{})
                     ->prepare({{{1, 3}}, {{2, 2, 3, 4}}, {{1, 4, 2, 2}}, {{1, 3, 2, 2}}}),
                 "deltas", "[1, 12, 2, 2]");
  EXPECT_REFUSED(make_node("SelectDetections", Dialect::ultralytics, {})->prepare({{{1, 4, 100}}}),
                 "prediction", "one class");
}

}  // namespace
}  // namespace roikit::test
