// Each dialect takes its engine's names and spellings, and each schema's example runs.
#include "nodes/registry.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/synthetic.hpp"
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using D = Dialect;

std::vector<Tensor> outputs_of(const Node& node, const Inputs& inputs) {
  return run(node, node.prepare(cases::descs_of(inputs)).desc(), inputs);
}

TEST(Schema, EveryDialectsExampleRuns) {
  for (const OperatorSchema& schema : registry()) {
    for (const DialectSchema& dialect : schema.dialects) {
      cases::Recipe recipe{.op = std::string(schema.name),
                           .dialect = std::string(name(dialect.dialect))};
      SCOPED_TRACE(recipe.op + " in " + recipe.dialect);
      if (schema.example.sizes.boxes > 0) recipe.boxes = 100;
      const cases::Case example = cases::make_workload(recipe);
      EXPECT_GT(outputs_of(*example.node(), example.inputs).at(0).shape().elements(), 0);
    }
  }
}

TEST(Schema, AnEnginesNameFindsItsOperator) {
  for (const OperatorSchema& schema : registry()) {
    for (const DialectSchema& dialect : schema.dialects) {
      for (const std::string_view its_name : dialect.operator_names)
        EXPECT_EQ(find_operator(its_name).name, schema.name) << its_name;
    }
  }
  EXPECT_EQ(make_node("MaxRoiPool", D::onnx, {{"pooled_shape", {2, 2}}})->op(), "RoiPool");
  EXPECT_EQ(make_node("NonMaxSuppression", D::onnx, {})->op(), "Nms");
  EXPECT_EQ(make_node("PSROIPooling", D::openvino, {{"output_dim", 1}, {"spatial_scale", 1}})->op(),
            "PsRoiPool");
}

TEST(Schema, ReadsNumbersAndFlagsAsText) {
  const Inputs inputs{normal({1, 3, 9, 9}), random_rois({1, 3, 9, 9}, 5, 2)};
  const auto pooled = [&](const Attributes& attributes) {
    return outputs_of(*make_node("RoiAlign", D::torchvision, attributes), inputs)[0];
  };
  const Tensor want = pooled({{"output_size", {7, 2}}, {"spatial_scale", 0.5}, {"aligned", true}});
  for (const char* size : {"7,2", "7, 2", "[7, 2]"})
    EXPECT_TRUE(same_bits(
        pooled({{"output_size", size}, {"spatial_scale", "0.5"}, {"aligned", "true"}}), want));
  EXPECT_REFUSED(pooled({{"output_size", "7x"}}), "output_size", "7x");
  EXPECT_REFUSED(pooled({{"output_size", 7}, {"aligned", "maybe"}}), "aligned", "maybe");
}

TEST(Schema, IgnoresOnlyWhatTheEngineIgnores) {
  const Attributes detection{{"nms_threshold", "0.45"},
                             {"keep_top_k", "200"},
                             {"num_classes", "21"},
                             {"eta", "1.0"},
                             {"visualize", "False"},
                             {"pad_mode", "caffe.ResizeParameter.CONSTANT"},
                             {"resize_mode", "caffe.ResizeParameter.WARP"}};
  EXPECT_EQ(why_unsupported("DetectionOutput", D::openvino, detection), std::nullopt);
  const Attributes clustered{
      {"width", "9,20"}, {"height", "5,8"}, {"offset", "0.5"}, {"flip", "1"}, {"img_h", "0"}};
  EXPECT_EQ(why_unsupported("PriorBoxClustered", D::openvino, clustered), std::nullopt);
  const Attributes mnn{{"pooledHeight", 2},   {"pooledWidth", 2}, {"spatialScale", 1},
                       {"samplingRatio", -1}, {"aligned", false}, {"poolType", "AVEPOOL"}};
  EXPECT_EQ(why_unsupported("ROIPooling", D::mnn, mnn), std::nullopt);
  EXPECT_REFUSED(make_node("RoiAlign", D::onnx, {{"eta", 1}}), "eta");
}

}  // namespace
}  // namespace roikit::test
