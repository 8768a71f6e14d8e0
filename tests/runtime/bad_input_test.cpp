// Each refusal names the input, its value and the rule, and comes before any output is written.
#include <cmath>

#include "base/names.hpp"
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using D = Dialect;

TEST(BadName, GetsTheNearestKnownOne) {
  EXPECT_REFUSED(make_node("RoiAlgin", D::onnx, {}), "RoiAlgin", "nearest is \"RoiAlign\"");
  EXPECT_REFUSED(parse<Dialect>("torchvison"), "torchvison", "nearest is \"torchvision\"");
  EXPECT_REFUSED(make_node("RoiAlign", D::onnx, {{"output_heigth", 2}}),
                 "nearest is \"output_height\"");
  EXPECT_REFUSED(make_node("RoiAlign", D::onnx, {{"mode", "average"}}), "mode", "average", "avg");
  EXPECT_REFUSED(make_node("RoiAlign", D::mnn, {}), "mnn", "onnx, openvino");
}

TEST(BadAttribute, IsNamedWithItsValue) {
  struct Row {
    const char* op;
    Dialect dialect;
    Attributes attributes;
    std::vector<std::string_view> words;
  };
  const std::vector<Row> rows{
      {"RoiAlign", D::onnx, {{"output_height", 0}}, {"RoiAlign (onnx): output_height is 0"}},
      {"RoiAlign", D::onnx, {{"output_width", 2.5}}, {"output_width is 2.5", "whole"}},
      {"RoiAlign", D::onnx, {{"sampling_ratio", -1}}, {"sampling_ratio is -1"}},
      {"RoiAlign", D::onnx, {{"spatial_scale", NAN}}, {"spatial_scale", "finite"}},
      {"RoiAlign", D::onnx, {{"spatial_scale", "big"}}, {"spatial_scale", "big", "number"}},
      {"RoiAlign", D::tensorrt, {{"mode", 2}}, {"mode", "2"}},
      {"RoiAlign", D::openvino, {}, {"pooled_h", "required"}},
      {"RoiAlign", D::torchvision, {{"output_size", {1, 2, 3}}}, {"output_size", "3 numbers"}},
      {"RoiAlign", D::torchvision, {{"output_size", 1}, {"aligned", 2}}, {"aligned is 2"}},
      {"PsRoiAlign", D::torchvision, {{"output_size", -2}}, {"output_size is -2"}},
      {"RoiPool", D::onnx, {{"pooled_shape", 2}, {"spatial_scale", 0}}, {"spatial_scale is 0"}},
      {"PsRoiPool", D::openvino, {{"spatial_scale", 1}}, {"output_dim", "required"}},
      {"DeformablePsRoiPool",
       D::openvino,
       {{"output_dim", 1}, {"spatial_scale", 1}, {"mode", "average"}},
       {"mode", "bilinear_deformable"}},
      {"PriorBox", D::openvino, {}, {"min_size"}},
      {"PriorBox", D::openvino, {{"min_size", 4}, {"variance", {1, 2}}}, {"variance", "2"}},
      {"PriorBox", D::opencv, {{"min_size", 4}, {"max_size", 3}, {"variance", 1}}, {"max_size"}},
      {"PriorBoxClustered", D::openvino, {{"width", {1, 2}}, {"height", 1}}, {"width", "height"}},
      {"YoloBoxHead", D::paddle, {{"anchors", 10}, {"class_num", 1}}, {"anchors"}},
  };
  for (const Row& row : rows) {
    EXPECT_TRUE(refused([&] { make_node(row.op, row.dialect, row.attributes); }, row.words));
    EXPECT_TRUE(why_unsupported(row.op, row.dialect, row.attributes).has_value());
  }
  EXPECT_EQ(why_unsupported("RoiAlign", D::onnx, {}), std::nullopt);
}

TEST(BadParameter, IsNamedWithItsValue) {
  EXPECT_REFUSED(make_node(RoiAlignParams{.out_w = -1}), "out_w is -1");
  EXPECT_REFUSED(make_node(RoiPoolParams{.method = RoiPoolParams::Method{9}}), "method is 9");
  EXPECT_REFUSED(make_node(PsRoiPoolParams{.cells_x = 0}), "cells_x is 0");
  EXPECT_REFUSED(make_node(DeformablePsRoiPoolParams{.offset_scale = NAN}), "offset_scale");
  EXPECT_REFUSED(make_node(PriorBoxParams{}), "priors");
  EXPECT_REFUSED(make_node(YoloBoxHeadParams{.anchors = 0}), "anchors is 0");
}

TEST(BadShape, IsNamedWithTheRightOne) {
  const NodePtr node = make_node("RoiAlign", D::onnx, {});
  const TensorDesc x{{1, 4, 5, 5}}, rois{{2, 4}}, indices{{2}, DataType::i64};
  EXPECT_REFUSED(node->prepare({x, rois}), "2 inputs", "batch_indices");
  EXPECT_REFUSED(node->prepare({{{4, 5, 5}}, rois, indices}), "x", "[4, 5, 5]", "[N, C, H, W]");
  EXPECT_REFUSED(node->prepare({{{1, 4, 0, 5}}, rois, indices}), "x", "at least 1");
  EXPECT_REFUSED(node->prepare({x, {{2, 5}}, indices}), "rois", "[2, 5]", "[R, 4]");
  EXPECT_REFUSED(node->prepare({x, rois, {{3}, DataType::i32}}), "batch_indices", "[3]", "[2]");
  EXPECT_REFUSED(node->prepare({x, rois, {{2}}}), "batch_indices", "f32", "i32 or i64");
  EXPECT_REFUSED(node->prepare({{x.shape, DataType::i32}, rois, indices}), "x has type i32");
  EXPECT_REFUSED((Shape{1, -2}), "-2");
  EXPECT_REFUSED((Shape{1LL << 40, 1LL << 40}), "1099511627776");
}

TEST(BadChannelCount, ShowsTheProduct) {
  const TensorDesc x{{1, 20, 5, 5}}, rois{{2, 5}};
  const Attributes attributes{{"output_dim", 3}, {"group_size", 3}, {"spatial_scale", 1}};
  for (const char* op : {"PsRoiPool", "DeformablePsRoiPool"}) {
    EXPECT_REFUSED(make_node(op, D::openvino, attributes)->prepare({x, rois}), "20 channels",
                   "output_dim", "3 * 3 * 3 = 27");
  }
  EXPECT_REFUSED(make_node(PsRoiAlignParams{2, 3})->prepare({x, rois}), "output_size", "2 * 3 = 6");
  EXPECT_REFUSED(make_node(YoloBoxHeadParams{3, 2})->prepare({x}), "class_num", "3 * (5 + 2) = 21");
  const NodePtr deformable = make_node(DeformablePsRoiPoolParams{.out_channels = 5, .out_size = 2});
  EXPECT_REFUSED(deformable->prepare({x, rois, {{2, 2, 2, 2}}}), "offsets", "part_size");
  EXPECT_REFUSED(deformable->prepare({x, rois, {{2, 4, 1, 1}}}), "offsets", "2 classes", "5");
}

TEST(BadBuffer, IsRefused) {
  const Tensor x = normal({1, 4, 5, 5}), rois = random_rois(x.shape(), 2);
  const Primitive primitive = make_node(RoiPoolParams{})->prepare({x.desc(), rois.desc()});
  const Guarded y(primitive.output_desc(0, {x, rois}));
  Context context;
  const auto execute = [&](Views inputs, const TensorView& output) {
    primitive.execute(context, inputs, {output});
  };
  EXPECT_REFUSED(execute({{nullptr, x.desc()}, rois}, y), "x is a null pointer");
  EXPECT_REFUSED(execute({{x.data<char>() + 1, x.desc()}, rois}, y), "x", "aligned to 4");
  EXPECT_REFUSED(execute({{x.data<float>(), x.shape(), Layout::nspc}, rois}, y), "x", "nspc",
                 "ncsp");
  EXPECT_REFUSED(execute({x, rois}, {y.data<float>(), {1, 4, 1, 1}}), "y", "[2, 4, 1, 1]");
  EXPECT_REFUSED(execute({x, rois}, {x.data<float>() + 9, y.shape()}), "y overlaps input x");
  EXPECT_TRUE(is_untouched(y));
}

TEST_P(CpuSweep, BadBatchIndexLeavesTheOutputUntouched) {
  const Tensor x = normal({2, 9, 5, 5}), rois = random_rois(x.shape(), 20);
  const NodePtr node = make_node("RoiPool", D::onnx, {{"pooled_shape", {2, 2}}});
  const Primitive primitive =
      node->create(descriptors(*node, {x, rois}, {Layout::ncsp, {}, DataType::f32})[0]);
  const Guarded y(primitive.output_desc(0, {x, rois}));
  Context context;
  for (const float index : {2.F, -1.F, NAN, 1e30F}) {
    rois.data<float>()[int64_t{5} * 17] = index;
    EXPECT_REFUSED(primitive.execute(context, {x, rois}, {y}), "rois[17, 0]", "[0, 2)");
    EXPECT_TRUE(is_untouched(y));
  }
}

TEST_P(Sweep, BadBatchIndexIsNamed) {
  const Tensor rois = tensor_of({2, 5}, {0, 0, 0, 1, 1, 4, 0, 0, 1, 1});
  EXPECT_REFUSED(
      answer(make_node("RoiAlign", D::onnx, {}), with_separate_indices(normal({2, 1, 3, 3}), rois)),
      "RoiAlign (onnx): batch_indices[1] is 4; must be in [0, 2)");
}

TEST_P(Sweep, BadGridSizeIsNamed) {
  const NodePtr node = make_node("PriorBox", D::openvino, {{"min_size", 4}});
  const Tensor good = tensor_of<int32_t>({2}, {3, 3}), bad = tensor_of<int32_t>({2}, {3, -1});
  EXPECT_REFUSED(answer(node, {bad, good}), "output_size[1] is -1");
  EXPECT_REFUSED(answer(node, {good, bad}), "image_size[1] is -1");
}

}  // namespace
}  // namespace roikit::test
