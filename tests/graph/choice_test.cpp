// The compiler's choice of descriptors.
#include <fmt/core.h>

#include <random>
#include <set>

#include "layouts/strides.hpp"
#include "perf/cases/graph_trial.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

const Shape map_shape{1, 24, 20, 20};

struct Offer {
  Layout in, out;
  double cost;
};

// A host's node that costs what it is told to. These tests never run it.
class Priced final : public Node {
 public:
  explicit Priced(std::vector<Offer> offers)
      : Node("Priced", {{.name = "x", .repeats = true}}, {{"y"}}), offers_(std::move(offers)) {}

 private:
  struct Idle final : Kernel {
    void execute(const Call& /*call*/) const override {}
  };

  void check(Views /*inputs*/) const override {}
  Shape output_shape(std::size_t /*port*/, Views inputs) const override {
    return inputs[0].shape();
  }
  std::unique_ptr<Kernel> make_kernel(const PrimitiveDesc& /*desc*/) const override {
    return std::make_unique<Idle>();
  }
  std::vector<PrimitiveDesc> offer(Views inputs, const Options& /*options*/,
                                   std::vector<std::string>& /*declined*/) const override {
    std::vector<PrimitiveDesc> descs;
    descs.reserve(offers_.size());
    for (const Offer& o : offers_) {
      descs.push_back({"priced",
                       Device::cpu,
                       o.in,
                       o.out,
                       DataType::f32,
                       {inputs.size(), {DataType::f32, o.in}},
                       {{DataType::f32, o.out}},
                       {},
                       o.cost});
    }
    return descs;
  }

  std::vector<Offer> offers_;
};

// Tensors 0 and 1 are inputs, and tensor i + 2 comes from node i. The first input is planar, and
// the second is free. Every node's tensor is an output.
struct RandomGraph {
  RandomGraph(int seed, unsigned most_sources) {
    std::mt19937 random(seed);
    const auto layout = [&] { return all_layouts.at(random() % 4); };
    for (int node = 0; node < 5; ++node) {
      sources.emplace_back(1 + random() % most_sources);
      for (int& source : sources.back()) source = static_cast<int>(random() % (node + 2));
      offers.emplace_back(3);
      for (Offer& offer : offers.back())
        offer = {layout(), layout(), static_cast<double>(random() % 1200) / 100};
      outputs.push_back(random() % 3 == 0 ? std::optional(layout()) : std::nullopt);
    }
  }

  Graph build() const {
    Graph graph;
    graph.input("t0", map_shape, {Layout::ncsp}).input("t1", map_shape);
    for (std::size_t node = 0; node < offers.size(); ++node) {
      std::vector<std::string> names;
      for (const int source : sources[node]) names.push_back(fmt::format("t{}", source));
      const std::string name = fmt::format("t{}", node + 2);
      graph.node(name, std::make_shared<Priced>(offers[node]), names)
          .output(name, name, {outputs[node]});
    }
    return graph;
  }

  // `choice` has a digit for the free input's layout, and one for each node.
  double cost_of(int choice, const std::array<std::array<double, 4>, 4>& reorder) const {
    std::vector<Layout> made{Layout::ncsp, all_layouts.at(choice % 4)};
    std::set<std::pair<int, Layout>> read;
    double cost = 0;
    choice /= 4;
    for (int node = 0; node < std::ssize(offers); ++node, choice /= 3) {
      const Offer& offer = offers[node][choice % 3];
      cost += offer.cost;
      made.push_back(offer.out);
      for (const int source : sources[node]) read.emplace(source, offer.in);
      read.emplace(node + 2, outputs[node].value_or(offer.out));
    }
    for (const auto& [tensor, layout] : read)
      cost += reorder.at(static_cast<int>(made[tensor])).at(static_cast<int>(layout));
    return cost;
  }

  std::vector<std::vector<int>> sources;
  std::vector<std::vector<Offer>> offers;
  std::vector<std::optional<Layout>> outputs;
};

TEST(GraphChoice, EqualsAnExhaustiveSearch) {
  std::array<std::array<double, 4>, 4> reorder{};
  for (int from = 0; from < 4; ++from) {
    for (int to = 0; to < 4; ++to) {
      if (from != to)
        reorder.at(from).at(to) = make_reorder({map_shape, DataType::f32, all_layouts.at(from)},
                                               DataType::f32, all_layouts.at(to))
                                      .desc()
                                      .cost;
    }
  }
  for (int seed = 0; seed < 400; ++seed) {
    const RandomGraph graph(seed, seed % 2 == 0 ? 2 : 5);  // a node with four sources is wide
    double best = 1e30;
    for (int choice = 0; choice < 4 * 243; ++choice)
      best = std::min(best, graph.cost_of(choice, reorder));
    ASSERT_NEAR(graph.build().compile().cost(), best, 1e-9) << "seed " << seed;
  }
}

// Each branch is a little cheaper in the layout that costs it a reorder, so that a search which
// followed the cheapest states would go wrong.
TEST(GraphChoice, AWideGraphGetsTheBestPlan) {
  constexpr int branches = 200;
  constexpr double saving = 1e-3;
  const auto branch =
      std::make_shared<Priced>(std::vector<Offer>{{Layout::ncsp, Layout::nChw8c, 1 - saving},
                                                  {Layout::ncsp, Layout::nspc, 1},
                                                  {Layout::ncsp, Layout::ncsp, 1}});
  const std::vector<std::vector<Offer>> joins{
      {{Layout::nspc, Layout::ncsp, 1}},
      {{Layout::nChw16c, Layout::ncsp, 0}, {Layout::nspc, Layout::ncsp, 1}}};
  for (const std::vector<Offer>& join : joins) {
    Graph graph;
    graph.input("x", map_shape, {Layout::ncsp});
    std::vector<std::string> names(branches);
    for (int i = 0; i < branches; ++i) graph.node(names[i] = std::to_string(i), branch, {"x"});
    const CompiledGraph compiled =
        graph.node("y", std::make_shared<Priced>(join), names).output("y", "y").compile();
    EXPECT_EQ(compiled.steps().size(), branches + 1U);
    EXPECT_EQ(compiled.cost(), branches + 1);
  }
}

TEST(GraphChoice, SharesOneReorderAmongReaders) {
  const auto node = std::make_shared<Priced>(std::vector<Offer>{{Layout::nspc, Layout::nspc, 1}});
  Graph graph;
  graph.input("x", map_shape, {Layout::ncsp});
  for (const char* name : {"a", "b", "c"}) graph.node(name, node, {"x"}).output(name, name);
  const CompiledGraph compiled = graph.compile();
  ASSERT_EQ(compiled.steps().size(), 4U);
  EXPECT_EQ(compiled.steps()[0].kind, GraphStep::Kind::reorder);
  EXPECT_EQ(compiled.outputs()[2].format.layout, Layout::nspc);
}

TEST(GraphChoice, NeverLowersPrecisionUnasked) {
  const auto precision_for = [](PortRule in, PortRule out) {
    const CompiledGraph graph = Graph()
                                    .input("x", Shape{1, 256, 50, 50}, in)
                                    .input("rois", Shape{1000, 5})
                                    .node("y", make_node(RoiPoolParams{7, 7}), {"x", "rois"})
                                    .output("y", "y", out)
                                    .compile();
    return std::find_if(graph.steps().begin(), graph.steps().end(),
                        [](auto& step) { return step.op == "RoiPool"; })
        ->desc.precision;
  };
  EXPECT_EQ(precision_for({}, {.type = std::nullopt}), DataType::f32);
  EXPECT_EQ(precision_for({}, {.type = DataType::bf16}), DataType::f32);
  EXPECT_EQ(precision_for({.type = DataType::f16}, {.type = DataType::f16}), DataType::f16);
  EXPECT_EQ(precision_for({.type = std::nullopt}, {.type = DataType::bf16}), DataType::bf16);
}

TEST(GraphChoice, ByTimingOverrulesTheEstimates) {
  const Shape shape{1, 64, 300, 300};
  // Both kernels do nothing, so all that takes time is the reorder which the cheaper one needs.
  const auto node = std::make_shared<Priced>(
      std::vector<Offer>{{Layout::nspc, Layout::nspc, 1}, {Layout::ncsp, Layout::ncsp, 1e9}});
  const Graph graph =
      Graph().input("x", shape, {Layout::ncsp}).node("y", node, {"x"}).output("y", "y");
  Context context;
  EXPECT_EQ(graph.compile().steps().back().desc.cost, 1);
  const CompiledGraph timed = graph.compile({.time_with = &context});
  ASSERT_EQ(timed.steps().size(), 1U);
  EXPECT_EQ(timed.steps()[0].desc.layout, Layout::ncsp);
  EXPECT_LT(timed.steps()[0].desc.cost, 1e9);
}

}  // namespace
}  // namespace roikit::test
