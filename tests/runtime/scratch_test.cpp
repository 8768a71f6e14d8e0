// Scratch follows the work, and what is asked for one size does for all smaller ones.
#include <random>

#include "perf/cases/trial.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

std::vector<TensorView> without_data(const PrimitiveDesc& desc, const std::vector<Shape>& shapes) {
  std::vector<TensorView> views(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i)
    views[i] = {nullptr, {shapes[i], desc.inputs[i].type, desc.inputs[i].layout}};
  return views;
}

// Of the target's descriptors for those shapes, in f32.
std::vector<Primitive> primitives(const Target& target, const Node& node,
                                  const std::vector<Shape>& shapes) {
  std::vector<TensorDesc> inputs(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) inputs[i] = {shapes[i]};
  std::vector<Primitive> all;
  for (const PrimitiveDesc& desc : node.descriptors(
           inputs, {.precision = DataType::f32, .device = target.device, .max_isa = target.isa})) {
    if (desc.implementation.ends_with(target.name) && desc.layout != Layout::rgba)
      all.push_back(node.create(desc));
  }
  return all;
}

// As many threads as a large server has, on any machine.
Context context_of(const Target& target, int threads) {
  if (target.device != Device::cpu) return graph::context_for(target.device);
  return Context::with_executor(
      [](int count, Task task) {
        for (int i = 0; i < count; ++i) task.function(task.data, i);
      },
      threads);
}

NodePtr bilinear() {
  return make_node(PsRoiPoolParams{
      .out_h = 6, .out_w = 6, .mode = PsRoiPoolParams::Mode::bilinear, .cells_y = 3, .cells_x = 3});
}

TEST_P(LargeSweep, ScratchForOneSizeDoesForEverySmallerOne) {
  const auto align = [](int ratio) {
    return make_node("RoiAlign", Dialect::torchvision,
                     {{"output_size", 7}, {"sampling_ratio", ratio}});
  };
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (const NodePtr& node :
       {align(2), align(0), make_node(RoiPoolParams{7, 7}), make_node(PsRoiPoolParams{3, 3}),
        bilinear(), make_node(RoiAlignRotatedParams{7, 7})}) {
    if (!has_kernels(*node)) continue;
    const int64_t columns = node->op() == "RoiAlignRotated" ? 6 : 5;
    for (const Primitive& primitive :
         primitives(GetParam(), *node, {{1, 288, 9, 9}, {9, columns}})) {
      for (const int threads : {1, 64}) {
        const Context context = context_of(GetParam(), threads);
        for (int walk = 0; walk < 20; ++walk) {
          // Images, height, width and boxes. One of them shrinks at each step.
          std::array sizes{up_to(8), up_to(1500), up_to(1500), up_to(50000)};
          std::size_t before = SIZE_MAX;
          for (int step = 0; step < 150; ++step) {
            const std::vector<Shape> shapes{{sizes[0], 288, sizes[1], sizes[2]},
                                            {sizes[3], columns}};
            const std::size_t bytes =
                primitive.scratch_bytes(context, without_data(primitive.desc(), shapes));
            ASSERT_LE(bytes, before)
                << node->op() << ", " << cases::describe(primitive.desc()) << " on "
                << to_string(shapes[0]) << " with " << sizes[3] << " boxes";
            before = bytes;
            int64_t& size = sizes.at(random() % sizes.size());
            size = std::max<int64_t>(size - up_to(size / 3 + 1), 1);
          }
        }
      }
    }
  }
}

TEST_P(LargeSweep, ScratchOfSuppressionDoesForFewerBoxes) {
  const NodePtr node = make_node(NmsParams{});
  if (GetParam().device == Device::opencl) GTEST_SKIP() << "OpenCL has RoiAlign and RoiPool alone";
  const Context context = context_of(GetParam(), 4);
  for (const Primitive& primitive : primitives(GetParam(), *node, {{9, 4}, {9}})) {
    std::size_t before = SIZE_MAX;
    for (int64_t boxes = 1000000; boxes > 0; boxes -= boxes / 50 + 1) {
      const std::size_t bytes =
          primitive.scratch_bytes(context, without_data(primitive.desc(), {{boxes, 4}, {boxes}}));
      ASSERT_LE(bytes, before) << boxes << " boxes";
      before = bytes;
    }
  }
}

TEST_P(CpuSweep, OneBoxNeedsLittleScratchOnManyThreads) {
  const Context context = context_of(GetParam(), 64);
  const std::vector<std::pair<NodePtr, std::vector<Shape>>> calls{
      {make_node("RoiAlign", Dialect::torchvision, {{"output_size", 7}, {"sampling_ratio", 2}}),
       {{1, 256, 200, 304}, {1, 5}}},
      {bilinear(), {{1, 36, 1000, 1000}, {1, 5}}},
      {make_node(RoiAlignRotatedParams{7, 7}), {{1, 1, 1, 1 << 20}, {1, 6}}}};
  for (const auto& [node, shapes] : calls) {
    for (const Primitive& primitive : primitives(GetParam(), *node, shapes)) {
      EXPECT_LE(primitive.scratch_bytes(context, without_data(primitive.desc(), shapes)),
                40 * mebibyte)
          << node->op() << ", " << cases::describe(primitive.desc());
    }
  }
}

}  // namespace
}  // namespace roikit::test
