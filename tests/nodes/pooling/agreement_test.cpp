// Ways of pooling that must agree to the bit: routes, planners, and f32 output from narrow input.
#include <cmath>

#include "nodes/pooling/roi_align/planner.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

void expect_that_routes_agree(const NodePtr& node, const std::vector<PrimitiveDesc>& descs,
                              const Inputs& inputs) {
  for (const PrimitiveDesc& desc : descs) {
    const Inputs rounded = cases::rounded_inputs(*node, inputs, desc.precision);
    forced_route() = "windows";
    const Tensor by_windows = run(*node, desc, rounded)[0];
    EXPECT_EQ(
        cases::difference({by_windows}, cases::reference_outputs(*node, rounded, desc.precision, 1),
                          {2e-5, 1e-5}),
        "")
        << cases::describe(desc) << " on " << to_string(inputs[0].shape());
    for (const std::string_view route : {"windows", "packed", "gathered"}) {
      forced_route() = route;
      EXPECT_TRUE(same_bits(run(*node, desc, rounded, 3, Guard::before)[0], by_windows))
          << route << ", " << cases::describe(desc) << " on " << to_string(inputs[0].shape());
    }
  }
}

constexpr Options planar{.layout = Layout::ncsp, .out_layout = Layout::ncsp};

TEST_P(CpuSweep, WindowsGiveTheBitsOfTaps) {
  for (const auto [rows, columns, depth] :
       {std::array{1, 1, 11}, {2, 2, 5}, {1, 3, 3}, {2, 7, 9}, {1, 11, 1}}) {
    const Shape shared{2, depth, 13, 29}, own{2, int64_t{depth} * rows * columns, 13, 29};
    for (const auto& [node, x] : {std::pair{make_node(RoiPoolParams{rows, columns}), shared},
                                  {make_node(PsRoiPoolParams{rows, columns}), own}}) {
      const Inputs inputs{normal(x), awkward_rois(x)};
      expect_that_routes_agree(node, descriptors(*node, inputs, planar), inputs);
    }
  }
  expect_routes({"windows", "packed", "gathered"});
}

TEST_P(CpuSweep, WindowsLongerThanARunGiveTheBitsOfTaps) {
  const NodePtr node = make_node(
      PsRoiPoolParams{.out_h = 1, .out_w = 2, .mode = PsRoiPoolParams::Mode::average_round_first});
  const Inputs inputs{
      normal({1, 4, 6, 1030}),
      tensor_of({4, 5}, {0, 0, 0, 511, 2, 0, 0, 0, 512, 5, 0, 1, 1, 1029, 4, 0, 0, 0, 1029, 5})};
  expect_that_routes_agree(node, descriptors(*node, inputs, planar), inputs);
}

TEST_P(CpuSweep, WindowsPassOverWhatLiesBesideThem) {
  const Shape x{1, 4, 5, 9};
  const Tensor map = normal(x);
  for (int64_t i = 0; i < x.elements(); ++i) {
    if (i % 9 == 3) map.data<float>()[i] = i % 2 == 0 ? NAN : INFINITY;
    if (i % 9 > 5) map.data<float>()[i] = i % 4 == 0 ? 0.F : -0.F;
  }
  const Inputs inputs{map, tensor_of({3, 5}, {0, 0, 0, 2, 4, 0, 4, 0, 8, 4, 0, 6, 1, 8, 4})};
  for (const NodePtr& node : {make_node(RoiPoolParams{2, 2}), make_node(PsRoiPoolParams{2, 2})})
    expect_that_routes_agree(node, descriptors(*node, inputs, planar), inputs);
}

TEST_P(CpuSweep, NarrowInputWithF32OutputGivesTheBitsOfF32) {
  const Shape x{2, 148, 9, 11};
  const Tensor rois = random_rois(x, 7);
  for (const auto& [node, given] :
       {std::pair{make_node("RoiAlign", Dialect::torchvision, {{"output_size", 3}}),
                  Inputs{normal(x), rois}},
        {make_node(RoiPoolParams{2, 3}), {normal(x), rois}},
        {make_node(PsRoiPoolParams{2, 2}), {normal(x), rois}},
        {make_node(MultiLevelRoiAlignParams{2, 2, 2, {1, 0.5F}}), {rois, normal(x), normal(x)}}}) {
    for (const DataType type : {DataType::bf16, DataType::f16}) {
      const Inputs inputs = cases::rounded_inputs(*node, given, type);
      const Tensor want =
          run(*node, descriptors(*node, inputs, {Layout::ncsp, Layout::ncsp, DataType::f32}).at(0),
              inputs)[0];
      const auto descs =
          descriptors(*node, inputs, {.precision = type, .out_precision = DataType::f32});
      ASSERT_FALSE(descs.empty());
      for (const PrimitiveDesc& desc : descs) {
        const Tensor y = run(*node, desc, inputs)[0];
        ASSERT_EQ(y.type(), DataType::f32);
        EXPECT_TRUE(same_bits(converted(y, DataType::f32, Layout::ncsp), want))
            << node->op() << ", " << cases::describe(desc);
      }
    }
  }
}

TEST(OutPrecision, IsRefusedWhereNoKernelHasIt) {
  const std::vector<TensorDesc> inputs{{{1, 8, 4, 4}}, {{2, 5}}};
  EXPECT_REFUSED(
      make_node(RoiPoolParams{})
          ->descriptors(inputs, {.precision = DataType::f32, .out_precision = DataType::bf16}),
      "out_precision may differ only as f32");
  EXPECT_REFUSED(make_node(RoiPoolParams{})->descriptors(inputs, {.out_precision = DataType::i32}),
                 "out_precision is i32");
}

TEST(OutPrecision, SparesAGraphTheConversion) {
  const Shape x{1, 64, 50, 76};
  const CompiledGraph graph = Graph()
                                  .input("x", x, {.layout = Layout::nspc, .type = DataType::bf16})
                                  .input("rois", Shape{300, 5})
                                  .node("y", make_node(RoiPoolParams{7, 7}), {"x", "rois"})
                                  .output("y", "y", {.layout = Layout::nspc})
                                  .compile();
  ASSERT_EQ(graph.steps().size(), 1U);
  EXPECT_EQ(graph.steps()[0].desc.precision, DataType::bf16);
  EXPECT_EQ(graph.steps()[0].desc.outputs[0].type, DataType::f32);
}

TEST(RoiAlignPlanner, GivesTheTapsOfTheGeometry) {
  using Alignment = RoiAlignParams::Alignment;
  for (const Shape& x : {Shape{1, 1, 1, 2}, Shape{1, 1, 9, 14}, Shape{1, 1, 200, 304}}) {
    const Tensor rois = awkward_rois(x);
    const PoolProblem problem{.pixels = {static_cast<int>(x[2]), static_cast<int>(x[3])},
                              .rois = {rois.data(), DataType::f32},
                              .columns = 5,
                              .index_first = true};
    for (int draw = 0; draw < 96; ++draw) {
      RoiAlignGeometry geometry = geometry_of<float>(
          {.out_h = 1 + draw % 7,
           .out_w = 1 + draw % 5,
           .sampling_ratio = 1 + draw % 2,
           .alignment = draw / 2 % 2 == 0 ? Alignment::plain : Alignment::shifted});
      geometry.rule.divide_first = draw / 4 % 2;
      if (draw / 8 % 2 == 1) geometry.shape = position_sensitive(1 + draw % 7, 1 + draw % 5);
      const RoiAlignPlanner in_vectors(geometry);
      const GeometryPlanner plain(geometry);
      const auto words_of = [&](const Planner& planner, int64_t row) {
        std::vector<jit::Tap> room(planner.capacity(axis_y, problem.pixels) +
                                   planner.capacity(axis_x, problem.pixels));
        const Streams streams = planner.plan(problem, row, 0, room.data());
        std::vector<uint64_t> words{static_cast<uint64_t>(streams.x - streams.y)};
        for (const jit::Tap& tap : std::span(streams.y, streams.end))
          words.push_back(bits_as<uint64_t>(tap));
        return words;
      };
      for (int64_t row = 0; row < rois.shape()[0]; ++row)
        ASSERT_EQ(words_of(in_vectors, row), words_of(plain, row))
            << "draw " << draw << ", box " << row;
    }
  }
}

}  // namespace
}  // namespace roikit::test
