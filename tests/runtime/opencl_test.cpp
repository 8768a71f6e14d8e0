// OpenCL as a host uses it: with a queue and memory objects of its own.
#include "perf/cases/compare.hpp"
#include "runtime/opencl/api.hpp"
#include "tests/support/child.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Memory = std::shared_ptr<_cl_mem>;

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    require({"opencl", Device::opencl, Isa::ref});
    if (IsSkipped() || HasFailure()) return;
    cl_platform_id platform = nullptr;
    ROIKIT_CL_CALL(clGetPlatformIDs, 1, &platform, nullptr);
    ROIKIT_CL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    own.reset(ROIKIT_CL_MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr),
              ROIKIT_CL(clReleaseContext));
    queue = make_queue(0);
    context = Context::for_opencl(queue.get());
  }

  std::shared_ptr<_cl_command_queue> make_queue(cl_bitfield properties) {
    return {ROIKIT_CL_MAKE(clCreateCommandQueue, own.get(), device, properties),
            ROIKIT_CL(clReleaseCommandQueue)};
  }
  Tensor buffer(const Shape& shape, std::vector<float> values) {
    return {{shape},
            Memory(ROIKIT_CL_MAKE(clCreateBuffer, own.get(), CL_MEM_COPY_HOST_PTR,
                                  4 * values.size(), values.data()),
                   ROIKIT_CL(clReleaseMemObject))};
  }
  Tensor image(const Shape& shape, std::size_t width, std::vector<float> texels) {
    const cl_image_format format{CL_RGBA, CL_FLOAT};
    const cl_image_desc desc{CL_MEM_OBJECT_IMAGE2D, width, texels.size() / 4 / width};
    return {{shape, DataType::f32, Layout::rgba},
            Memory(ROIKIT_CL_MAKE(clCreateImage, own.get(), CL_MEM_COPY_HOST_PTR, &format, &desc,
                                  texels.data()),
                   ROIKIT_CL(clReleaseMemObject))};
  }

  const NodePtr node = make_node("RoiPool", Dialect::mnn,
                                 {{"pooledHeight", 1}, {"pooledWidth", 1}, {"spatialScale", 1}});
  cl_device_id device = nullptr;
  std::shared_ptr<_cl_context> own;
  std::shared_ptr<_cl_command_queue> queue;
  Context context;
};

TEST_F(OpenCl, PoolsImagesAsMnnPacksThem) {
  // Two images of 5 channels by 1 by 2 pixels, whose value is 100 n + 10 c + w. Padding is 999.
  const Tensor x = image({2, 5, 1, 2}, 4, {0,   10,  20,  30,  1,   11,  21,  31,  40,  999, 999,
                                           999, 41,  999, 999, 999, 100, 110, 120, 130, 101, 111,
                                           121, 131, 140, 999, 999, 999, 141, 999, 999, 999});
  const std::vector<float> boxes{1, 0, 0, 1, 0, 0, 0, 0, 0, 0};
  std::vector<float> one_a_texel;
  for (const float value : boxes) one_a_texel.insert(one_a_texel.end(), {value, 7, 7, 7});
  for (const Tensor& rois :
       {buffer({2, 5}, boxes),
        image({2, 5, 1, 1}, 2, {1, 0, 0, 1, 0, 7, 7, 7, 0, 0, 0, 0, 0, 7, 7, 7}),
        image({2, 1, 5, 1}, 1, one_a_texel), image({2, 1, 1, 5}, 5, one_a_texel)}) {
    std::vector<float> texels(16, -1);
    const Tensor y = image({2, 5, 1, 1}, 2, texels);
    node->prepare({x.desc(), rois.desc()}, context).execute(context, {x, rois}, {y});
    const std::array<std::size_t, 3> origin{}, size{2, 2, 1};
    ROIKIT_CL_CALL(clEnqueueReadImage, queue.get(), y.data<_cl_mem>(), CL_TRUE, origin.data(),
                   size.data(), 0, 0, texels.data(), 0, nullptr, nullptr);
    EXPECT_EQ(texels,
              (std::vector<float>{101, 111, 121, 131, 141, 0, 0, 0, 0, 10, 20, 30, 40, 0, 0, 0}))
        << to_string(rois.desc());
  }
}

TEST_F(OpenCl, RefusesMemoryThatDoesNotFit) {
  const Tensor rois = buffer({1, 5}, {0, 0, 0, 0, 0}), y = buffer({1, 4, 1, 1}, {0, 0, 0, 0});
  const Tensor small = buffer({1, 4, 2, 1}, {1, 2, 3, 4}),
               narrow = image({1, 4, 1, 2}, 1, {1, 2, 3, 4});
  const auto pool = [&](const TensorView& x, const TensorView& out) {
    node->prepare({x.desc(), rois.desc()}, context).execute(context, {x, rois}, {out});
  };
  EXPECT_REFUSED(pool(small, y), "x is a buffer of 16 bytes; must have 32");
  EXPECT_REFUSED(pool({narrow.data(), small.desc()}, y), "x", "must be a buffer");
  EXPECT_REFUSED(pool(narrow, image(y.shape(), 1, {0, 0, 0, 0})), "x is an image of 1 by 1",
                 "2 by 1");
}

void pool_in_small_groups() {
  setenv("POCL_MAX_WORK_GROUP_SIZE", "32", 1);
  const Inputs inputs{normal({2, 9, 20, 20}), random_rois({2, 9, 20, 20}, 300)};
  const NodePtr node = make_node(RoiPoolParams{3, 3});
  const PrimitiveDesc desc = node->descriptors(cases::descs_of(inputs), {.precision = DataType::f32,
                                                                         .device = Device::opencl})
                                 .at(0);
  EXPECT_EQ(cases::difference(run(*node, desc, inputs),
                              cases::reference_outputs(*node, inputs, DataType::f32, 1), {}),
            "");
}

TEST(OpenClProcess, RunsWhereWorkGroupsAreSmall) {
  // The child runs this test again from its start, and must meet the driver only after `setenv`.
  if (!testing::internal::InDeathTestChild()) require({"opencl", Device::opencl, Isa::ref});
  if (IsSkipped()) return;
  EXPECT_IN_CHILD(pool_in_small_groups);
}

TEST_F(OpenCl, RefusesAQueueThatRunsOutOfOrder) {
  EXPECT_REFUSED(Context::for_opencl(make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).get()),
                 "in-order");
}

}  // namespace
}  // namespace roikit::test
