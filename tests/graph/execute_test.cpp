// What compiled graphs compute, on any device, and what they refuse.
#include <thread>

#include "layouts/strides.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/graph_trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

const NodePtr head = make_node(YoloBoxHeadParams{2, 4}), pool = make_node(RoiPoolParams{2, 3});
const NodePtr join = make_node(ConcatParams{1});

// Activates a map, pools it twice, and joins the results.
Graph two_branches(const Inputs& inputs, const PortRule& in = {}, const PortRule& out = {},
                   const Options& second = {}) {
  return Graph()
      .output("joined", "joined", out)
      .node("joined", join, {"a", "b.y"})
      .node("a", pool, {"active", "rois"})
      .node("b", pool, {"x", "rois"}, second)
      .node("active", head, {"x"})
      .input("x", inputs[0], in)
      .input("rois", inputs[1]);
}

Tensor by_hand(const Inputs& inputs) {
  const auto apply = [](const NodePtr& node, const Inputs& given) {
    return cases::reference_outputs(*node, given, DataType::f32, 1)[0];
  };
  return apply(join, {apply(pool, {apply(head, {inputs[0]}), inputs[1]}), apply(pool, inputs)});
}

Inputs some_inputs(const Shape& x = {2, 18, 9, 11}) { return {normal(x), awkward_rois(x)}; }

TEST_P(Sweep, PoolsInAGraphWithAnyPortsFixed) {
  const Inputs inputs = some_inputs();
  ASSERT_TRUE(has_kernels(*pool));
  const Tensor want = by_hand(inputs);
  const Device device = GetParam().device;
  for (int turn = 0; turn < 16; ++turn) {
    const bool image = device == Device::opencl && turn == 5;
    const PortRule in{image ? Layout::rgba : all_layouts.at(turn % 4), DataType::f32,
                      turn % 3 == 0 ? Device::cpu : device};
    const PortRule out{all_layouts.at(turn / 4), DataType::f32,
                       turn % 2 == 0 ? Device::cpu : device};
    cases::GraphTrial trial(two_branches(inputs, in, out, {.device = device}),
                            {.max_isa = GetParam().isa}, 0, turn == 7);
    trial.run();
    ASSERT_EQ(cases::difference(trial.planar_outputs()[0], want, rounding), "") << turn;
  }
}

TEST_P(Sweep, ConcatJoinsAnyType) {
  const Tensor a = tensor_of<int64_t>({2, 1}, {1, 2}), b = tensor_of<int64_t>({2, 2}, {3, 4, 5, 6});
  const Inputs parts{a, Tensor({{2, 0}, DataType::i64}), b};
  const NodePtr node = make_node("Concat", Dialect::onnx, {{"axis", -1}});
  if (!has_kernels(*node)) return;
  const PrimitiveDesc desc =
      node->descriptors(cases::descs_of(parts), {.device = GetParam().device})[0];
  EXPECT_EQ(values_of<int64_t>(run(*node, desc, parts)[0]),
            (std::vector<int64_t>{1, 3, 4, 2, 5, 6}));
  EXPECT_REFUSED(make_node(ConcatParams{0})->prepare({a.desc(), b.desc()}), "parts[1]", "[2, 2]",
                 "axis 0");
}

TEST_P(Sweep, AGraphsNodeReadsAConstant) {
  const Inputs inputs = some_inputs();
  ASSERT_TRUE(has_kernels(*pool));
  for (const bool map_is_constant : {false, true}) {
    Graph graph;
    graph.constant(map_is_constant ? "x" : "rois", inputs[map_is_constant ? 0 : 1])
        .input(map_is_constant ? "rois" : "x", inputs[map_is_constant ? 1 : 0])
        .node("y", pool, {"x", "rois"}, {.device = GetParam().device})
        .output("y", "y");
    cases::GraphTrial trial(graph, {.max_isa = GetParam().isa}, 1, false);
    trial.run();
    EXPECT_EQ(cases::difference(trial.planar_outputs(),
                                cases::reference_outputs(*pool, inputs, DataType::f32, 1), exact),
              "");
  }
}

TEST(Graph, JoinsAHalfInputWithWhatANodeMadeOfIt) {
  for (const DataType type : {DataType::f16, DataType::bf16}) {
    const Tensor x = converted(normal({1, 18, 3, 4}), type, Layout::ncsp);
    const CompiledGraph graph = Graph()
                                    .input("x", x.shape(), {Layout::ncsp, type})
                                    .node("active", head, {"x"})
                                    .node("y", join, {"x", "active"})
                                    .output("y", "y", {Layout::ncsp, type})
                                    .compile();
    const Tensor y(graph.output_desc(0, {x})), wide = cases::to_planar(x);
    Context context;
    graph.execute(context, {x}, {y});
    const Tensor active = cases::reference_outputs(*head, {wide}, DataType::f32, 1)[0];
    EXPECT_EQ(cases::difference(
                  {y}, cases::reference_outputs(*join, {wide, active}, DataType::f32, 1), {}),
              "");
  }
}

class CompiledBranches : public testing::Test {
 protected:
  const CompiledGraph graph = two_branches(some_inputs(), {Layout::ncsp}, {Layout::ncsp}).compile();
  Context context;
};

TEST_F(CompiledBranches, ServeManyThreadsAndSizesAtOnce) {
  std::vector<std::jthread> threads(6);
  for (int i = 0; i < 6; ++i) {
    threads[i] = std::jthread([&, i] {
      const Inputs inputs = some_inputs({1 + i % 3, 18, 3 + 5 * i, 20 - i});
      const Guarded y(graph.output_desc(0, {inputs[0], inputs[1]}));
      Context own;
      const Guarded scratch(
          {{static_cast<int64_t>(graph.scratch(own, {inputs[0], inputs[1]}).bytes + 1) / 2},
           DataType::f16});
      own.use_scratch(scratch.data(), scratch.desc().bytes());
      for (int call = 0; call < 20; ++call) graph.execute(own, {inputs[0], inputs[1]}, {y});
      EXPECT_EQ(cases::difference(y.copy(), by_hand(inputs), {2e-5, 1e-5}), "");
    });
  }
}

TEST_F(CompiledBranches, RefuseBadCalls) {
  const Inputs in = some_inputs();
  const Guarded y(graph.output_desc(0, {in[0], in[1]}));
  EXPECT_REFUSED(graph.execute(context, {in[0]}, {y}), "1 inputs", "has 2");
  EXPECT_REFUSED(
      graph.execute(context, {{in[0].data<float>(), in[0].shape(), Layout::nspc}, in[1]}, {y}),
      "input \"x\"", "ncsp");
  const Tensor narrow = normal({3, 4});
  EXPECT_REFUSED(graph.execute(context, {in[0], narrow}, {y}), "node \"a\"", "rois", "[3, 4]");
  EXPECT_REFUSED(graph.execute(context, {in[0], in[1]}, {normal({1, 36, 2, 3})}),
                 "output \"joined\"", "[21, 36, 2, 3]");
  EXPECT_REFUSED(graph.execute(context, {{nullptr, in[0].desc()}, in[1]}, {y}),
                 "x is a null pointer");
  EXPECT_TRUE(is_untouched(y));
}

TEST(Graph, RefusesABadIndexBeforeAnEarlierNodeWrites) {
  const Tensor x = normal({1, 18, 4, 4}), rois = tensor_of({1, 5}, {3, 0, 0, 1, 1});
  const CompiledGraph graph = Graph()
                                  .input("x", x, {Layout::ncsp})
                                  .input("rois", rois)
                                  .node("active", head, {"x"})
                                  .node("y", pool, {"active", "rois"})
                                  .output("active", "active")
                                  .output("y", "y")
                                  .compile();
  const Guarded active(graph.output_desc(0, {x, rois})), y(graph.output_desc(1, {x, rois}));
  Context context;
  EXPECT_REFUSED(graph.execute(context, {x, rois}, {active, y}), "node \"y\"", "rois[0, 0]");
  EXPECT_TRUE(is_untouched(active) && is_untouched(y));
}

TEST(Graph, RefusesABadIndexThoughANodeMakesTheOffsets) {
  const Tensor x = normal({1, 18, 4, 4}), rois = tensor_of({1, 5}, {3, 0, 0, 1, 1});
  const Tensor half = normal({1, 1, 1, 1});
  const CompiledGraph graph =
      Graph()
          .input("x", x, {Layout::ncsp})
          .input("rois", rois)
          .input("half", half, {Layout::ncsp})
          .node("active", head, {"x"})
          .node("offsets", join, {"half", "half"})
          .node("y", make_node(DeformablePsRoiPoolParams{2, 3}), {"active", "rois", "offsets"})
          .output("active", "active")
          .output("y", "y")
          .compile();
  const std::vector<TensorView> inputs{x, rois, half};
  const Guarded active(graph.output_desc(0, inputs)), y(graph.output_desc(1, inputs));
  Context context;
  EXPECT_REFUSED(graph.execute(context, inputs, {active, y}), "node \"y\"", "rois[0, 0]");
  EXPECT_TRUE(is_untouched(active) && is_untouched(y));
}

TEST(Graph, FoldsConstantNodes) {
  const NodePtr priors = make_node("PriorBox", Dialect::openvino, {{"min_size", 8}});
  const Tensor size = tensor_of<int32_t>({2}, {4, 4});
  cases::GraphTrial trial(Graph()
                              .constant("size", size)
                              .node("p", priors, {"size", "size"})
                              .node("all", join, {"p", "p"})
                              .output("y", "all")
                              .output("again", "all"),
                          {}, 1, false);
  EXPECT_EQ(trial.graph().folded(), (std::vector<std::string>{"p", "all"}));
  trial.run();
  const Tensor one = cases::reference_outputs(*priors, {size, size}, DataType::f32, 1)[0];
  for (const Tensor& y : trial.planar_outputs())
    EXPECT_TRUE(same_bits(y, cases::reference_outputs(*join, {one, one}, DataType::f32, 1)[0]));
}

TEST(Graph, TakesSizesFromEachCall) {
  const Tensor small = tensor_of<int32_t>({2}, {2, 2}), large = tensor_of<int32_t>({2}, {5, 3});
  const CompiledGraph graph =
      Graph()
          .input("size", small)
          .node("p", make_node("PriorBox", Dialect::openvino, {{"min_size", 8}}), {"size", "size"})
          .output("p", "p")
          .compile();
  EXPECT_EQ(graph.output_desc(0, {large}).shape, (Shape{2, 60}));
}

TEST(Graph, LeavesPlanarWhatIsNoFeatureMap) {
  for (const Shape& shape : {Shape{1, 1, 0, 7}, Shape{1, 1, 1 << 21, 7}}) {
    const CompiledGraph graph =
        Graph().input("x", shape).node("y", join, {"x"}).output("y", "y").compile();
    EXPECT_EQ(graph.outputs()[0].format.layout, Layout::ncsp);
  }
}

TEST(Graph, ReusesIntermediateBuffers) {
  const Tensor x = normal({1, 18, 100, 100});
  Graph graph;
  graph.input("0", x, {Layout::ncsp}).output("y", "20", {Layout::ncsp});
  for (int i = 0; i < 20; ++i) graph.node(std::to_string(i + 1), head, {std::to_string(i)});
  Context context;
  EXPECT_LT(graph.compile().scratch(context, {x}).bytes, 2 * x.desc().bytes() + 1024);
}

TEST(Graph, CarriesACountToThePoolingNode) {
  const Graph graph = Graph()
                          .input("x", counting({1, 1, 3, 3}))
                          .input("rois", tensor_of({2, 5}, {0, 0, 0, 1, 1, 9, 0, 0, 1, 1}))
                          .input("n", tensor_of<int64_t>({1}, {1}))
                          .count("rois", "n")
                          .node("y", make_node(RoiPoolParams{}), {"x", "rois"})
                          .output("y", "y");
  cases::GraphTrial trial(graph, {}, 1, false);
  trial.run();
  EXPECT_EQ(values_of(trial.planar_outputs()[0]), (std::vector<float>{4, 0}));
}

TEST(BadGraph, IsRefusedWithTheNodeAndThePort) {
  const Graph start =
      Graph().input("x", Shape{1, 18, 4, 4}).input("rois", Shape{2, 5}).output("y", "y");
  const auto with = [&](std::vector<std::string> sources, const Options& options = {}) {
    return Graph(start).node("y", pool, std::move(sources), options);
  };
  EXPECT_REFUSED(with({"z", "rois"}).node("z", head, {"y"}).compile(), "node \"z\", port x",
                 "cycle");
  EXPECT_REFUSED(with({"x", "roi"}).compile(), "node \"y\", port rois", "\"roi\"",
                 "nearest is \"rois\"");
  EXPECT_REFUSED(with({"x", "x"}).compile(), "node \"y\"", "rois has shape [1, 18, 4, 4]");
  EXPECT_REFUSED(with({"x"}).compile(), "node \"y\"", "x, rois");
  EXPECT_REFUSED(with({"x", "rois"}, {Layout::rgba}).compile(), "node \"y\"", "its layouts are");
  EXPECT_REFUSED(with({"x", "rois"}).output("r", "rois", {Layout::nspc}).compile(), "output \"r\"",
                 "nspc", "[2, 5]");
  EXPECT_REFUSED(with({"x", "rois"}).node("unused", head, {"rois"}).compile(), "node \"unused\"",
                 "x has shape");
  EXPECT_REFUSED(start.compile(), "output \"y\"", "unknown source");
  EXPECT_REFUSED(Graph(start).input("x", Shape{1}), "\"x\" is taken");
  Context context;
  EXPECT_REFUSED(with({"x", "rois"}).compile({.time_with = &context}), "node \"y\"", "port rois",
                 "sample");
}

TEST(BadGraph, FileIsRefusedWithThePlace) {
  EXPECT_REFUSED(Graph::parse(R"({"version": 3})"), "version is 3");
  EXPECT_REFUSED(Graph::parse(R"({"nodes": [3]})"), "nodes[0]", "object");
  EXPECT_REFUSED(Graph::parse(R"({"nodes": [{"name": "n", "imputs": []}]})"), "node \"n\"",
                 "nearest is \"inputs\"");
  EXPECT_REFUSED(Graph::parse(R"({"inputs": [{"name": "x", "shape": [1], "layout": "nhwc"}]})"),
                 "input \"x\"", "nhwc");
  EXPECT_REFUSED(Graph::parse(R"({"constants": [{"name": "c", "type": "i32", "values": [1.5]}]})"),
                 "constant \"c\"", "1.5", "i32");
  EXPECT_REFUSED(Graph::parse(R"({"constants": [{"name": "c", "shape": [3], "values": [1]}]})"),
                 "constant \"c\"", "needs 3");
  EXPECT_REFUSED(Graph::parse("{}"), "outputs", "missing");
}

}  // namespace
}  // namespace roikit::test
