// CUDA as a host uses it: with a stream and memory of its own.
#include "tests/support/cuda.hpp"
#include "layouts/strides.hpp"
#include "perf/cases/graph_trial.hpp"
#include "roikit/roikit.h"
#include "tests/support/gradients.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/stages.hpp"

namespace roikit::test {
namespace {

TEST_F(Cuda, EveryOperatorCanBeCapturedInAGraph) {
  const Shape x{2, 72, 12, 14};
  const Inputs pooling{normal(x), random_rois(x, 30)};
  const Tensor size = tensor_of<int32_t>({2}, {9, 9});
  const std::vector<std::pair<NodePtr, Inputs>> calls{
      {make_node(RoiAlignParams{3, 3}), with_separate_indices(pooling[0], pooling[1])},
      {make_node(RoiPoolParams{3, 3}), pooling},
      {make_node(PsRoiAlignParams{3, 3}), pooling},
      {make_node(PsRoiPoolParams{3, 3}), pooling},
      {make_node(DeformablePsRoiPoolParams{8, 3}), pooling},
      {make_node(YoloBoxHeadParams{3, 19}), {pooling[0]}},
      {make_node("PriorBox", Dialect::openvino, {{"min_size", 2}}), {size, size}},
      {make_node(MultiLevelRoiAlignParams{.scales = {1, 0.5F}, .canonical_size = 64}),
       {pooling[1], pooling[0], pooling[0]}},
      {make_node(NmsParams{}), {with_separate_indices(pooling[0], pooling[1])[1], normal({30})}}};
  for (const auto& [node, inputs] : calls) check_captured(*node, inputs);
}

TEST_F(Cuda, GradientsAndMatchingCanBeCapturedInAGraph) {
  const Shape x{2, 72, 12, 14};
  const Inputs pooling{normal(x), random_rois(x, 30)};
  for (const NodePtr& forward :
       {make_node(RoiPoolParams{3, 3}), make_node(PsRoiAlignParams{3, 3})}) {
    const Problem backward = gradient_of(*forward, pooling);
    check_captured(*backward.node, backward.inputs);
  }
  const Tensor boxes = with_separate_indices(pooling[0], pooling[1])[1];
  check_captured(*make_node(MatchParams{.rescue = MatchParams::Rescue::low_quality}),
                 {boxes, boxes});
}

TEST_F(Cuda, EveryStageCanBeCapturedInAGraph) {
  for (const cases::Case& stage : stage_examples({2, 3, 29, 43}))
    check_captured(*stage.node(), stage.inputs);
  const Shape x{2, 72, 12, 14};
  check_captured(*make_node(PsRoiPoolParams{.out_h = 3, .out_w = 3, .vote = true}),
                 {normal(x), random_rois(x, 30)});
}

TEST_F(Cuda, AWholeHeadIsOneGraph) {
  const PortRule on_gpu{Layout::ncsp, DataType::f32, Device::cuda};
  const NodePtr decode = make_node(YoloBoxParams{{{30, 40}, {60, 50}}, 4, 0.3F}),
                join = make_node(ConcatParams{1});
  const Inputs inputs{normal({2, 18, 12, 12}),
                      normal({2, 18, 6, 6}),
                      tensor_of<int32_t>({2, 2}, {300, 300, 200, 300}),
                      tensor_of({1, 3}, {90, 90, 1}),
                      normal({1, 4, 9, 9}),
                      normal({1, 1, 9, 9}),
                      normal({1, 32, 23, 23})};
  Graph heads;
  const std::array names{"fine", "coarse", "size", "info", "deltas", "objectness", "map"};
  for (std::size_t i = 0; i < inputs.size(); ++i) heads.input(names.at(i), inputs[i], on_gpu);
  heads.node("a", decode, {"fine", "size"})
      .node("b", decode, {"coarse", "size"})
      .node("boxes", join, {"a.boxes", "b.boxes"})
      .node("scores", join, {"a.scores", "b.scores"})
      .node("best", make_node(SelectDetectionsParams{}), {"boxes", "scores"})
      .output("detections", "best.boxes", on_gpu);
  const Tensor anchors = with_separate_indices(inputs[0], random_rois({1, 1, 90, 90}, 81))[1];
  heads.constant("anchors", tensor_of({9, 9, 1, 4}, values_of(anchors)))
      .node("rpn", make_node(GenerateProposalsParams{}),
            {"info", "anchors", "deltas", "objectness"})
      .node("pooled", make_node(RoiAlignParams{2, 2, 0.25F}), {"map", "rpn.rois"})
      .output("pooled", "pooled", on_gpu);

  const CompiledGraph graph = heads.compile({.nodes = {.device = Device::cuda}});
  Inputs held;
  for (const Tensor& input : inputs) held.push_back(uploaded(input));
  const std::vector<TensorView> in(held.begin(), held.end());
  const Inputs out{allocated(graph.output_desc(0, in)), allocated(graph.output_desc(1, in))};
  capture_and_replay([&] { graph.execute(context, in, {out[0], out[1]}); });
  cases::GraphTrial reference(heads, {.device = Device::cpu, .max_isa = Isa::ref}, 1, false);
  reference.run();
  EXPECT_EQ(cases::difference({downloaded(out[0]), downloaded(out[1])}, reference.planar_outputs(),
                              {2e-4, 1e-5}),
            "");
}

TEST_F(Cuda, ReordersBetweenAnyTwoFormats) {
  for (const Shape& shape : {Shape{2, 1, 3, 3}, Shape{1, 3, 50, 47}, Shape{3, 13, 2, 3},
                             Shape{2, 70, 9, 17}, Shape{2, 130, 6, 15}}) {
    for (int pair = 0; pair < 144; ++pair) {
      const Tensor from =
          converted(normal(shape), all_precisions.at(pair % 3), all_layouts.at(pair / 3 % 4));
      const Tensor want =
          converted(from, all_precisions.at(pair / 12 % 3), all_layouts.at(pair / 36));
      const Guarded padded(from, Guard::after);
      cases::poison_padding(padded);
      const Tensor source = uploaded(padded), target = uploaded(Guarded(want.desc()));
      make_reorder(from.desc(), want.type(), want.layout(), {.device = Device::cuda})
          .execute(context, {source}, {target});
      ASSERT_TRUE(same_bits(downloaded(target), want)) << to_string(from.desc());
    }
  }
}

TEST_F(Cuda, NeedsOnlyAnElementsAlignment) {
  const Shape x{1, 16, 6, 6};
  const std::vector<std::pair<NodePtr, Inputs>> calls{
      {make_node(RoiPoolParams{2, 2}), {normal(x), random_rois(x, 4)}},
      {make_node(YoloBoxHeadParams{2, 3}), {normal(x)}}};
  for (const auto& [node, inputs] : calls) {
    for (const PrimitiveDesc& desc :
         node->descriptors(cases::descs_of(inputs), {.device = Device::cuda})) {
      Inputs held;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        held.push_back(
            uploaded(converted(inputs[i], desc.inputs[i].type, desc.inputs[i].layout), 1));
      }
      const Tensor want = run(*node, desc, inputs)[0], y = uploaded(Guarded(want.desc()), 1);
      node->create(desc).execute(context, std::vector<TensorView>(held.begin(), held.end()), {y});
      EXPECT_TRUE(same_bits(downloaded(y), want)) << cases::describe(desc);
    }
  }
}

TEST_F(Cuda, ReachesPastTwoToThe31Elements) {
  const Shape one{1, 256, 8, 8}, many{140000, 256, 8, 8};
  constexpr int boxes = 172000;
  std::vector<float> rows;
  for (int i = 0; i < boxes; ++i)
    rows.insert(rows.end(), {static_cast<float>(many[0] - 1), 1, 1, 6, 7});
  const Tensor rois = uploaded(tensor_of({boxes, 5}, rows));
  const Inputs small{normal(one), tensor_of({1, 5}, {0, 1, 1, 6, 7})};
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 7}});
  for (const Layout layout : {Layout::ncsp, Layout::nspc}) {
    const Tensor image = converted(small[0], DataType::bf16, layout),
                 x = allocated({many, DataType::bf16, layout});
    const auto last = [](const Tensor& all, const TensorDesc& part) {
      return all.data<char>() + all.desc().bytes() - part.bytes();
    };
    cuda::check(cudaMemcpyAsync(last(x, image.desc()), image.data(), image.desc().bytes(),
                                cudaMemcpyDefault, stream),
                "copy");
    const Primitive primitive = node->prepare({x.desc(), rois.desc()}, context);
    const Tensor y = allocated(primitive.output_desc(0, {x, rois})),
                 want = run(*node, primitive.desc(), small)[0];
    primitive.execute(context, {x, rois}, {y});
    EXPECT_TRUE(same_bits(downloaded({last(y, want.desc()), want.desc()}), want));
  }
}

TEST_F(Cuda, TheNextCallOnItsOwnContextRaisesAFault) {
  const Tensor x = uploaded(counting({1, 1, 3, 3})), y = allocated({{1, 1, 1, 1}});
  const Tensor good = uploaded(tensor_of({1, 5}, {0, 0, 0, 1, 1})),
               bad = uploaded(tensor_of({1, 5}, {7, 0, 0, 1, 1}));
  const Primitive primitive = make_node(RoiPoolParams{})->prepare({x.desc(), bad.desc()}, context);
  primitive.execute(context, {x, bad}, {y});
  cuda::check(cudaStreamSynchronize(stream), "the host's own wait");
  Context other = Context::for_cuda(stream);
  EXPECT_NO_THROW(primitive.execute(other, {x, good}, {y}));
  EXPECT_NO_THROW(other.synchronize());
  EXPECT_REFUSED(primitive.execute(context, {x, good}, {y}), "rois[0, 0]", "is 7");
  primitive.execute(context, {x, good}, {y});
  EXPECT_EQ(values_of(downloaded(y)), std::vector{4.F});
}

TEST_F(Cuda, AThousandContextsTakeLittleMemory) {
  std::size_t before = 0, after = 0, all = 0;
  cuda::check(cudaMemGetInfo(&before, &all), "cudaMemGetInfo");
  std::vector<Context> contexts(1000);
  for (Context& one : contexts) one = Context::for_cuda(stream);
  cuda::check(cudaMemGetInfo(&after, &all), "cudaMemGetInfo");
  EXPECT_LE(before, after + (8 << 20));
}

TEST_F(Cuda, RefusesADlpackTensorOfAnotherGpu) {
  roikit_node* node = nullptr;
  roikit_context* own = nullptr;
  roikit_primitive* primitive = nullptr;
  ASSERT_EQ(roikit_node_create("Concat", "onnx", R"({"axis": 0})", &node), ROIKIT_OK);
  ASSERT_EQ(roikit_context_create_on_device(ROIKIT_CUDA, stream, &own), ROIKIT_OK);
  const Tensor x = uploaded(normal({4})), y = allocated(x.desc());
  int64_t size = 4;
  DLTensor in{x.data(), {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &size}, out = in;
  out.data = y.data();
  const roikit_call call{sizeof call, &in, 1, &out, 1};
  ASSERT_EQ(roikit_primitive_prepare(node, &call, nullptr, &primitive), ROIKIT_OK);
  EXPECT_EQ(roikit_primitive_execute(primitive, own, &call), ROIKIT_OK);
  in.device.device_id = 1;
  EXPECT_EQ(roikit_primitive_execute(primitive, own, &call), ROIKIT_INVALID_VALUE);
  roikit_primitive_destroy(primitive);
  roikit_context_destroy(own);
  roikit_node_destroy(node);
}

TEST_F(Cuda, RefusesHostMemoryThatItCannotReach) {
  int reaches = 0;
  cuda::check(cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, 0), "attribute");
  if (reaches != 0) GTEST_SKIP() << "this GPU reaches all host memory";
  const Tensor x = normal({1, 5, 2, 2});
  const Primitive primitive = make_node(YoloBoxHeadParams{})->prepare({x.desc()}, context);
  EXPECT_REFUSED(primitive.execute(context, {x}, {uploaded(x)}), "input 0", "can reach");
}

}  // namespace
}  // namespace roikit::test
