// A C++ host: Mask R-CNN's two heads read one planar map, on the host's own threads and memory.
#include <cmath>
#include <iostream>
#include <roikit/roikit.hpp>
#include <roikit/tbb.hpp>

int main() try {
  using namespace roikit;

  const auto align = [](int size) {
    return make_node("RoiAlign", Dialect::torchvision,
                     {{"output_size", size}, {"sampling_ratio", 2}});
  };
  const CompiledGraph graph = Graph()
                                  .input("map", Shape{1, 64, 50, 76}, {Layout::ncsp})
                                  .input("rois", Shape{300, 5})
                                  .node("box", align(7), {"map", "rois"})
                                  .node("mask", align(14), {"map", "rois"})
                                  .output("box", "box", {Layout::ncsp})
                                  .output("mask", "mask")  // in whichever layout is cheapest
                                  .compile();
  for (const GraphStep& step : graph.steps()) {
    std::cout << step.name << ": " << step.op << ", " << step.desc.implementation << ", "
              << name(step.desc.layout) << " to " << name(step.desc.out_layout) << '\n';
  }

  // A call may have other sizes than the graph was compiled for.
  const std::vector<float> ones(std::size_t{64} * 20 * 30, 1),
      boxes{0, 1, 1, 9, 9, 0, 4, 2, 25, 18};
  const std::vector<TensorView> inputs{{ones.data(), {1, 64, 20, 30}}, {boxes.data(), {2, 5}}};
  const Tensor box(graph.output_desc(0, inputs)), mask(graph.output_desc(1, inputs));

  tbb::task_arena arena;
  Context context = make_context(arena);
  std::vector<char> scratch(graph.scratch(context, inputs).bytes);
  context.use_scratch(scratch.data(), scratch.size());
  graph.execute(context, inputs, {box, mask});

  const auto all_ones = [](const Tensor& y) {
    return std::all_of(y.data<float>(), y.data<float>() + y.shape().elements(),
                       [](float v) { return std::abs(v - 1) < 1e-5F; });
  };
  return all_ones(box) && all_ones(mask) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
