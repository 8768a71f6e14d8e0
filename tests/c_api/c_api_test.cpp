#include "roikit/roikit.h"

#include "tests/support/allocations.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

#define ASSERT_OK(call) ASSERT_EQ(call, ROIKIT_OK) << roikit_last_error()

testing::AssertionResult fails(roikit_status status, roikit_status wanted, std::string_view words) {
  if (status == wanted &&
      std::string_view(roikit_last_error()).find(words) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << status << ": " << roikit_last_error();
}

struct Strided {
  std::vector<float> data;
  std::vector<int64_t> shape, strides{};
  uint64_t first = 0;

  DLTensor tensor() {
    return {data.data(),       {kDLCPU, 0},  static_cast<int>(shape.size()),
            {kDLFloat, 32, 1}, shape.data(), strides.empty() ? nullptr : strides.data(),
            4 * first};
  }
};

TEST(CApiSchema, EveryListedDialectMakesANodeFromItsExamples) {
  ASSERT_EQ(roikit_operator_count(), operators().size());
  for (size_t i = 0; i < roikit_operator_count(); ++i) {
    auto op = ROIKIT_INIT(roikit_operator_info);
    ASSERT_OK(roikit_operator_get(i, &op));
    for (size_t j = 0; j < op.dialects; ++j) {
      auto dialect = ROIKIT_INIT(roikit_dialect_info);
      ASSERT_OK(roikit_operator_dialect(op.name, j, &dialect));
      std::string members;
      for (size_t k = 0; k < dialect.attributes; ++k) {
        auto attribute = ROIKIT_INIT(roikit_attribute_info);
        ASSERT_OK(roikit_operator_attribute(op.name, dialect.name, k, &attribute));
        if (attribute.example == nullptr) continue;
        members += (members.empty() ? "\"" : ", \"") + std::string(attribute.name) +
                   "\": " + attribute.example;
      }
      roikit_node* node = nullptr;
      ASSERT_OK(roikit_node_create(op.name, dialect.name, ("{" + members + "}").c_str(), &node))
          << members;
      EXPECT_GT(roikit_node_output_count(node), 0);
      roikit_node_destroy(node);
    }
  }
}

TEST(CApiSchema, DescribesAttributesAndPorts) {
  auto attribute = ROIKIT_INIT(roikit_attribute_info);
  ASSERT_OK(roikit_operator_attribute("roi_align", "torchvision", 0, &attribute));
  EXPECT_STREQ(attribute.name, "output_size");
  EXPECT_EQ(attribute.kind, ROIKIT_WHOLE);
  EXPECT_EQ(attribute.is_required, 1);
  EXPECT_EQ(attribute.most_entries, 2);
  EXPECT_EQ(attribute.most, 4096);
  ASSERT_OK(roikit_operator_attribute("RoiAlign", "onnx", 4, &attribute));
  EXPECT_STREQ(attribute.words, "avg max");
  EXPECT_STREQ(attribute.fallback, "\"avg\"");
  EXPECT_TRUE(fails(roikit_operator_attribute("RoiAlign", "onnx", 6, &attribute),
                    ROIKIT_INVALID_VALUE, "index is 6"));

  roikit_node* node = nullptr;
  ASSERT_OK(roikit_node_create("Nms", "torchvision", R"({"iou_threshold": 0.5})", &node));
  auto port = ROIKIT_INIT(roikit_port_info);
  ASSERT_OK(roikit_node_input(node, 0, &port));
  EXPECT_STREQ(port.name, "boxes");
  EXPECT_EQ(port.role, ROIKIT_ROLE_REALS);
  ASSERT_OK(roikit_node_input(node, roikit_node_input_count(node) - 1, &port));
  EXPECT_EQ(port.is_optional, 1);
  ASSERT_OK(roikit_node_output(node, 0, &port));
  EXPECT_EQ(port.counted_by, 1);
  roikit_node_destroy(node);
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(roikit_node_create("RoiPool", "onnx", R"({"pooled_shape": [1, 2]})", &node));
    ASSERT_OK(roikit_context_create(1, &context));
  }
  void TearDown() override {
    roikit_primitive_destroy(primitive);
    roikit_context_destroy(context);
    roikit_node_destroy(node);
  }

  const roikit_call* call() {
    tensors = {x.tensor(), rois.tensor(), y.tensor()};
    call_ = {sizeof call_, tensors.data(), 2, &tensors[2], 1};
    return &call_;
  }
  roikit_status pool() {
    roikit_primitive_destroy(std::exchange(primitive, nullptr));
    const roikit_status status = roikit_primitive_prepare(node, call(), nullptr, &primitive);
    return status != ROIKIT_OK ? status : roikit_primitive_execute(primitive, context, call());
  }

  // Two channels of 2 by 2 pixels, and a box over all of them.
  Strided x{{0, 1, 2, 3, 4, 5, 6, 7}, {1, 2, 2, 2}}, rois{{0, 0, 0, 1, 1}, {1, 5}},
      y{{-1, -1, -1, -1}, {1, 2, 1, 2}};
  const std::vector<float> want{2, 3, 6, 7};
  std::array<DLTensor, 3> tensors;
  roikit_call call_{};
  roikit_node* node = nullptr;
  roikit_context* context = nullptr;
  roikit_primitive* primitive = nullptr;
};

TEST_F(CApi, UsesMatchingStridesInPlace) {
  x = {{0, 4, 1, 5, 2, 6, 3, 7}, {1, 2, 2, 2}, {999, 1, 4, 2}};
  y.strides = {4, 1, 4, 2};
  ASSERT_OK(pool());
  EXPECT_EQ(y.data, (std::vector<float>{2, 6, 3, 7}));
  roikit_descriptor_info info = ROIKIT_INIT(roikit_descriptor_info);
  ASSERT_OK(roikit_primitive_info(primitive, &info));
  EXPECT_EQ(info.layout, ROIKIT_NSPC);
  EXPECT_EQ(allocations_of([&] { roikit_primitive_execute(primitive, context, &call_); }), 0);
}

TEST_F(CApi, CopiesOtherStrides) {
  x = {{9, 7, 6, 5, 4, 3, 2, 1, 0}, {1, 2, 2, 2}, {0, -4, -2, -1}, 8};
  rois = {{0, 9, 0, 9, 0, 9, 1, 9, 1}, {1, 5}, {10, 2}};
  y = {std::vector<float>(6, -1), {1, 2, 1, 2}, {6, 3, 3, 1}, 1};
  ASSERT_OK(pool());
  EXPECT_EQ(y.data, (std::vector<float>{-1, 2, 3, -1, 6, 7}));
  y.strides = {0, 0, 0, 1};
  EXPECT_TRUE(
      fails(pool(), ROIKIT_INVALID_VALUE, "y: it has shape [1, 2, 1, 2] and strides [0, 0, 0, 1]"));
}

TEST_F(CApi, RefusesAStridedOutputOverAnInput) {
  ASSERT_OK(pool());
  const std::vector<float> before = x.data;
  y.strides = {8, 4, 4, 2};
  call();
  tensors[2].data = x.data.data();
  EXPECT_TRUE(
      fails(roikit_primitive_execute(primitive, context, &call_), ROIKIT_INVALID_VALUE, "overlap"));
  EXPECT_EQ(x.data, before);
}

TEST(CApiVersion, IsThatOfTheHeaders) {
  EXPECT_STREQ(roikit_version(), ROIKIT_VERSION);
  EXPECT_EQ(ROIKIT_VERSION, std::to_string(ROIKIT_VERSION_MAJOR) + "." +
                                std::to_string(ROIKIT_VERSION_MINOR) + "." +
                                std::to_string(ROIKIT_VERSION_PATCH));
}

TEST_F(CApi, TakesBlockedTensorsFromAListedDescriptor) {
  const std::array descs{roikit_tensor_desc{sizeof(roikit_tensor_desc), 0, 0, 0, 4, {1, 2, 2, 2}},
                         roikit_tensor_desc{sizeof(roikit_tensor_desc), 0, 0, 0, 2, {1, 5}}};
  const roikit_options options{sizeof options, ROIKIT_NCHW8C, ROIKIT_NCSP, ROIKIT_F32, ROIKIT_CPU};
  roikit_descriptors* list = nullptr;
  ASSERT_OK(roikit_descriptors_create(node, descs.data(), 2, &options, &list));
  EXPECT_TRUE(fails(roikit_primitive_create(list, roikit_descriptors_count(list), &primitive),
                    ROIKIT_INVALID_VALUE, "index is"));
  ASSERT_OK(roikit_primitive_create(list, 0, &primitive));
  roikit_descriptors_destroy(list);
  EXPECT_TRUE(fails(roikit_primitive_execute(primitive, context, call()), ROIKIT_INVALID_VALUE,
                    "[N, 1, H, W, 8]"));
  const Tensor blocked = converted(counting({1, 2, 2, 2}), DataType::f32, Layout::nChw8c);
  x = {{blocked.data<float>(), blocked.data<float>() + 32}, {1, 1, 2, 2, 8}};
  ASSERT_OK(roikit_primitive_execute(primitive, context, call()));
  EXPECT_EQ(y.data, want);
}

TEST_F(CApi, TurnsEveryFailureIntoAStatus) {
  roikit_node* other = nullptr;
  EXPECT_TRUE(fails(roikit_node_create("RoiPool", "onnx", "{", &other), ROIKIT_INVALID_VALUE,
                    "attributes: this is not valid JSON"));
  EXPECT_TRUE(fails(roikit_node_create(nullptr, "onnx", nullptr, &other), ROIKIT_INVALID_VALUE,
                    "op is a null pointer"));
  EXPECT_EQ(other, nullptr);
  ASSERT_OK(pool());
  const auto execute = [&] { return roikit_primitive_execute(primitive, context, &call_); };
  tensors[0].dtype.bits = 128;
  EXPECT_TRUE(fails(execute(), ROIKIT_INVALID_TYPE, "x: its type is float128"));
  call();
  tensors[1].device.device_type = kDLCUDA;
  EXPECT_TRUE(fails(execute(), ROIKIT_INVALID_VALUE, "rois: it is on cuda; must be on cpu"));
  call_.size = 0;
  EXPECT_TRUE(fails(execute(), ROIKIT_INVALID_VALUE, "call.size is 0"));
  rois.data[0] = 5;
  EXPECT_TRUE(fails(pool(), ROIKIT_INVALID_VALUE, "rois[0, 0]"));
}

TEST_F(CApi, RunsAGraphOnTheHostsLoopAndMemory) {
  roikit_graph* graph = nullptr;
  ASSERT_OK(roikit_graph_parse(R"({
    "inputs": [{"name": "x", "shape": [1, 2, 9, 9], "layout": "ncsp"}, {"name": "rois", "shape": [7, 5]}],
    "nodes": [{"name": "y", "op": "RoiPool", "dialect": "onnx", "inputs": ["x", "rois"],
               "attributes": {"pooled_shape": [1, 2]}, "layout": "nChw16c"}],
    "outputs": [{"name": "y", "layout": "ncsp"}]})",
                               nullptr, nullptr, &graph));
  const std::shared_ptr<roikit_graph> owner(graph, roikit_graph_destroy);
  roikit_context_destroy(context);
  const roikit_parallel_for loop = [](void*, int count, void (*task)(void*, int), void* data) {
    for (int i = 0; i < count; ++i) task(data, i);
  };
  ASSERT_OK(roikit_context_create_with_executor(loop, nullptr, 3, &context));

  const char* name = nullptr;
  roikit_tensor_desc desc = ROIKIT_INIT(roikit_tensor_desc);
  ASSERT_OK(roikit_graph_output(graph, call(), 0, &name, &desc));
  EXPECT_EQ(std::tuple(std::string(name), desc.dims[0], desc.bytes), std::tuple("y", 1, 16U));
  std::size_t bytes = 0;
  ASSERT_OK(roikit_graph_scratch(graph, context, call(), &bytes, nullptr));
  std::vector<char> scratch(bytes);
  ASSERT_OK(roikit_context_use_scratch(context, scratch.data(), bytes - 1));
  EXPECT_TRUE(fails(roikit_graph_execute(graph, context, call()), ROIKIT_INVALID_VALUE, "scratch"));
  ASSERT_OK(roikit_context_use_scratch(context, scratch.data(), bytes));
  ASSERT_OK(roikit_graph_execute(graph, context, call()));
  EXPECT_EQ(y.data, want);
}

}  // namespace
}  // namespace roikit::test
