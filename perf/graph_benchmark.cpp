// What a graph's choice is worth, and what a call costs. For a graph, the counter `x_forced` is the
// time of the plan chosen by timing over that of the fastest plan with one layout throughout.
// Run it with OMP_NUM_THREADS=1, since oneDNN's convolution has threads of its own.
#include <benchmark/benchmark.h>

#include <random>

#include "perf/cases/graph_trial.hpp"
#include "src/graph/staging.hpp"

#ifdef ROIKIT_HAS_DNNL
#include "examples/convolution.hpp"
#endif

namespace roikit {
namespace {

Tensor proposals(int count, float width, float height) {
  Tensor rois({{count, 5}});
  std::mt19937 random(1);
  std::uniform_real_distribution<float> unit;
  for (float* box = rois.data<float>(); box != rois.data<float>() + 5 * count; box += 5) {
    const float size = 0.03F + 0.4F * unit(random) * unit(random), x = unit(random) * (1 - size),
                y = unit(random) * (1 - size);
    std::copy_n(
        std::array{0.F, x * width, y * height, (x + size) * width, (y + size) * height}.begin(), 5,
        box);
  }
  return rois;
}

void compare_plans(benchmark::State& state, const Graph& graph) {
  std::vector<cases::GraphTrial> plans;
  plans.emplace_back(graph, Options{}, 1, true);
  for (const Layout layout : {Layout::ncsp, Layout::nspc, Layout::nChw8c, Layout::nChw16c}) {
    try {
      plans.emplace_back(graph, Options{layout}, 1, false);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;  // the convolution has one blocked layout
    }
  }
  std::vector<double> best(plans.size(), 1e9);
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < plans.size(); ++i)
      best[i] = std::min({best[i], plans[i].run(), plans[i].run()});
    state.SetIterationTime(best[0]);
  }
  state.counters["x_forced"] = best[0] / *std::min_element(best.begin() + 1, best.end());
  std::string label;
  for (const GraphStep& step : plans[0].graph().steps()) {
    label += step.op + " " + std::string(name(step.desc.layout)) + ">" +
             std::string(name(step.desc.out_layout)) + "; ";
  }
  state.SetLabel(label);
}

void mask_rcnn_pair(benchmark::State& state) {
  const auto align = [](int size) {
    return make_node(RoiAlignParams{.out_h = size,
                                    .out_w = size,
                                    .scale = 0.125,
                                    .sampling_ratio = 2,
                                    .boxes = BoxFormat::index_first});
  };
  compare_plans(state,
                Graph()
                    .input("map", graph::normal_tensor({1, 256, 100, 152}, 0), {Layout::ncsp})
                    .input("boxes", proposals(1000, 1216, 800))
                    .input("masks", proposals(100, 1216, 800))
                    .node("box", align(7), {"map", "boxes"})
                    .node("mask", align(14), {"map", "masks"})
                    .output("box", "box")
                    .output("mask", "mask"));
}
BENCHMARK(mask_rcnn_pair)->UseManualTime()->Iterations(20)->Unit(benchmark::kMillisecond);

#ifdef ROIKIT_HAS_DNNL
void rfcn_head(benchmark::State& state) {
  compare_plans(state,
                Graph()
                    .input("map", graph::normal_tensor({1, 1024, 38, 57}, 0))
                    .input("rois", proposals(300, 912, 608))
                    .node("scores",
                          std::make_shared<example::Convolution>(
                              example::Layer{graph::normal_tensor({1029, 1024, 1, 1}, 1)}),
                          {"map"})
                    .node("pooled", make_node(PsRoiPoolParams{7, 7, 0.0625F}), {"scores", "rois"})
                    .output("pooled", "pooled", {Layout::ncsp}));
}
BENCHMARK(rfcn_head)->UseManualTime()->Iterations(10)->Unit(benchmark::kMillisecond);
#endif

// One box, 16 channels and a 2x2 output.
void smallest_call(benchmark::State& state) {
  const Tensor x = graph::converted(graph::normal_tensor({1, 16, 32, 32}, 0), DataType::f32,
                                    static_cast<Layout>(state.range(0)));
  const std::array box{0.F, 4.F, 5.F, 9.5F, 11.F};
  const TensorView rois{box.data(), {1, 5}};
  const Primitive primitive =
      make_node("RoiAlign", Dialect::torchvision, {{"output_size", 2}, {"sampling_ratio", 2}})
          ->prepare({x.desc(), rois.desc()});
  const Tensor y(primitive.output_desc(0, {x, rois}));
  Context context;
  while (state.KeepRunning()) primitive.execute(context, {x, rois}, {y});
  state.SetLabel(std::string(name(x.layout())));
}
BENCHMARK(smallest_call)->DenseRange(0, 3);

}  // namespace
}  // namespace roikit
