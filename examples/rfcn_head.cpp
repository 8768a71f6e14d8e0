// R-FCN's head: the host's oneDNN convolution feeds PsRoiPool in a blocked layout, with no reorder
// between them.
#include <cmath>
#include <iostream>

#include "convolution.hpp"

namespace {

constexpr std::string_view head = R"({
  "version": 2,
  "inputs": [{"name": "map", "shape": [1, 512, 38, 57]}, {"name": "rois", "shape": [300, 5]}],
  "nodes": [
    {"name": "scores", "op": "Convolution", "inputs": ["map"]},
    {"name": "pooled", "op": "PsRoiPool", "dialect": "openvino", "inputs": ["scores", "rois"],
     "attributes": {"output_dim": 21, "group_size": 7, "spatial_scale": 0.0625}}
  ],
  "outputs": [{"name": "pooled", "layout": "ncsp"}]
})";

}  // namespace

int main() try {
  using namespace roikit;

  // On a map of ones, these weights make each channel of the scores its own number.
  constexpr int channels = 21 * 7 * 7, depth = 512;
  const Tensor weights({{channels, depth, 1, 1}});
  for (int c = 0; c < channels; ++c)
    std::fill_n(weights.data<float>() + c * depth, depth, static_cast<float>(c) / depth);

  const HostOperators own{{"Convolution", [&](const Attributes&) {
                             return std::make_shared<example::Convolution>(example::Layer{weights});
                           }}};
  // Left to itself, the graph would weigh a reorder against pooling from blocks, which is slower.
  const Layout blocked = system_info().isa == Isa::avx512 ? Layout::nChw16c : Layout::nChw8c;
  const CompiledGraph graph =
      Graph::parse(head, {}, own)
          .compile({.nodes = {.layout = blocked, .out_layout = Layout::ncsp}});
  for (const GraphStep& step : graph.steps()) {
    std::cout << step.op << ": " << name(step.desc.layout) << " to " << name(step.desc.out_layout)
              << '\n';
    if (step.kind != GraphStep::Kind::node) throw std::runtime_error("there is a reorder");
  }

  // The map is the engine's own oneDNN memory, in the layout that the graph chose.
  const TensorDesc desc{{1, depth, 20, 30}, DataType::f32, graph.inputs()[0].format.layout};
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::memory memory(to_dnnl(desc), engine);
  const TensorView map = from_dnnl(memory);
  std::fill_n(map.data<float>(), desc.bytes() / sizeof(float), 1.F);
  const std::vector<float> box{0, 16, 16, 300, 200};
  const TensorView rois{box.data(), {1, 5}};

  const Tensor pooled(graph.output_desc(0, {map, rois}));
  Context context;
  graph.execute(context, {map, rois}, {pooled});
  for (int c = 0; c < channels; ++c) {
    if (!(std::abs(pooled.data<float>()[c] - static_cast<float>(c)) < 0.01F))
      throw std::runtime_error("a bin is wrong");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
