// Every reader of a counted tensor honours its count, on any device.
#include "perf/cases/compare.hpp"
#include "perf/cases/graph_trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

class Counts : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override { require(GetParam()); }

  static std::vector<Tensor> outputs_of(const Graph& graph) {
    cases::GraphTrial trial(graph, {.device = GetParam().device, .max_isa = GetParam().isa}, 1,
                            false);
    trial.run();
    return trial.planar_outputs();
  }

  // Adds a GenerateProposals that gives the two `anchors` as they are, with room for five.
  static void add_proposals(Graph& graph, const std::string& name,
                            const std::vector<float>& anchors) {
    graph.input(name + "_info", tensor_of({1, 3}, {9, 9, 1}))
        .input(name + "_anchors", tensor_of({1, 1, 5, 4}, padded_with_copies(anchors)))
        .input(name + "_deltas", tensor_of({1, 20, 1, 1}, std::vector(20, 0.F)))
        .input(name + "_scores", tensor_of({1, 5, 1, 1}, {0.9F, 0.8F, 0.3F, 0.2F, 0.1F}))
        .node(name, make_node(GenerateProposalsParams{.after = 5}),
              {name + "_info", name + "_anchors", name + "_deltas", name + "_scores"});
  }

 private:
  // Three more of the first box, which suppression drops.
  static std::vector<float> padded_with_copies(const std::vector<float>& two) {
    std::vector<float> five = two;
    for (int i = 0; i < 3; ++i) five.insert(five.end(), two.begin(), two.begin() + 4);
    return five;
  }
};

TEST_P(Counts, NmsKeepsNoFillerAndItsOutputIsCut) {
  Graph graph;
  add_proposals(graph, "rpn", {0, 0, 2, 2, 4, 4, 6, 6});
  graph.node("kept", make_node(NmsParams{}), {"rpn.rois", "rpn.roi_scores"}).output("kept", "kept");
  const std::vector<Tensor> outputs = outputs_of(graph);
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(values_of<int64_t>(outputs[0]), (std::vector<int64_t>{0, 1}));
}

TEST_P(Counts, ConcatPacksTheValidRowsForPooling) {
  Graph graph;
  add_proposals(graph, "a", {0, 0, 2, 2, 4, 4, 6, 6});
  add_proposals(graph, "b", {2, 0, 4, 2, 0, 4, 2, 6});
  const NodePtr join = make_node(ConcatParams{0});
  graph.input("x", counting({1, 1, 9, 9}))
      .node("rois", join, {"a.rois", "b.rois"})
      .node("images", join, {"a.batch_indices", "b.batch_indices"})
      .node("y",
            make_node("RoiAlign", Dialect::onnx,
                      {{"coordinate_transformation_mode", "output_half_pixel"}}),
            {"x", "rois", "images"})
      .output("y", "y");
  // On a ramp, each box's mean is the value at its centre.
  EXPECT_EQ(values_of(outputs_of(graph)[0]),
            (std::vector<float>{10, 50, 12, 46, 0, 0, 0, 0, 0, 0}));
}

TEST_P(Counts, ConcatPacksEachImagesRows) {
  const Graph graph = Graph()
                          .input("a", tensor_of({2, 2}, {1, 9, 2, 3}))
                          .input("b", tensor_of({2, 2}, {4, 5, 9, 9}))
                          .input("in_a", tensor_of<int32_t>({2, 1}, {1, 2}))
                          .input("in_b", tensor_of<int64_t>({2, 1}, {2, 0}))
                          .count("a", "in_a")
                          .count("b", "in_b")
                          .node("both", make_node(ConcatParams{1}), {"a", "b"})
                          .output("both", "both")
                          .output("count", "both.count");
  const std::vector<Tensor> outputs = outputs_of(graph);
  EXPECT_EQ(values_of(outputs[0]), (std::vector<float>{1, 4, 5, 0, 2, 3, 0, 0}));
  EXPECT_EQ(values_of<int64_t>(outputs[1]), (std::vector<int64_t>{3, 2}));
}

TEST_P(Counts, NmsOfEachClassPassesOverEachImagesFiller) {
  // The filler has the best score, and would suppress the rest.
  const Graph graph =
      Graph()
          .input("boxes", tensor_of({1, 3, 4}, {0, 0, 2, 2, 4, 4, 6, 6, 0, 0, 2, 2}))
          .input("scores", tensor_of({1, 1, 3}, {0.5F, 0.4F, 0.9F}))
          .input("valid", tensor_of<int32_t>({1, 1}, {2}))
          .count("boxes", "valid")
          .constant("most", tensor_of<int64_t>({1}, {3}))
          .node("kept", make_node("Nms", Dialect::onnx, {}), {"boxes", "scores", "most"})
          .output("kept", "kept");
  EXPECT_EQ(values_of<int64_t>(outputs_of(graph)[0]), (std::vector<int64_t>{0, 0, 0, 0, 0, 1}));
}

TEST(Count, IsRefusedByAPortThatCannotHonourIt) {
  const Tensor x = normal({2, 5, 1, 1}), y(x.desc()), one = tensor_of<int64_t>({1}, {1});
  Context context;
  EXPECT_REFUSED(
      make_node(YoloBoxHeadParams{})->prepare({x.desc()}).execute(context, {x.counted(one)}, {y}),
      "x", "count");
}

INSTANTIATE_TEST_SUITE_P(, Counts,
                         testing::Values(Target{"ref", Device::cpu, Isa::ref},
                                         Target{"avx2", Device::cpu, Isa::avx2},
                                         Target{"avx512", Device::cpu, Isa::avx512},
                                         Target{"cuda", Device::cuda, Isa::ref}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace roikit::test
