// What holds for a context on either kind of GPU.
#include <cmath>

#include "perf/cases/compare.hpp"
#include "runtime/context.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using graph::context_for;

TEST(AbsentDevice, SaysWhyAndListsNothing) {
  const NodePtr node = make_node(RoiPoolParams{});
  const std::vector<TensorDesc> inputs{{{1, 4, 5, 5}}, {{2, 5}}};
  for (const DeviceInfo& info : system_info().devices) {
    if (info.usable) {
      EXPECT_EQ(node->descriptors(inputs, {.device = info.device}).at(0).device, info.device);
      continue;
    }
    EXPECT_REFUSED(node->descriptors(inputs, {.device = info.device}), info.about);
    EXPECT_REFUSED(context_for(info.device), info.about);
  }
}

TEST(Descriptors, AreTheCpusUnlessADeviceIsNamed) {
  for (const PrimitiveDesc& desc :
       make_node(RoiPoolParams{})->descriptors({{{1, 4, 5, 5}}, {{2, 5}}}))
    EXPECT_EQ(desc.device, Device::cpu);
}

TEST(ImageLayout, IsRefusedOnTheCpu) {
  const TensorDesc image{{1, 4, 5, 5}, DataType::f32, Layout::rgba};
  EXPECT_REFUSED(make_node(RoiPoolParams{})->prepare({image, {{2, 5}}}), "its layouts are ncsp");
  EXPECT_REFUSED(make_reorder({image.shape}, DataType::f32, Layout::rgba), "its layouts are ncsp");
}

class OnGpu : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    require(GetParam());
    if (!IsSkipped() && !HasFailure()) context = context_for(GetParam().device);
  }

  Backend& backend() { return *state_of(context).backend; }
  Tensor uploaded(const Tensor& host) {
    Tensor tensor = backend().allocate(host.desc());
    backend().upload(host, tensor);
    return tensor;
  }
  // The largest pixel of each box on the map 0, 1, ..., 8. It does not synchronize the context.
  std::vector<float> pooled(const TensorView& rois) {
    const Tensor x = uploaded(counting({1, 1, 3, 3}));
    const Primitive primitive =
        make_node(RoiPoolParams{})->prepare({x.desc(), rois.desc()}, context);
    const Tensor host = normal({rois.shape()[0], 1, 1, 1}), y = uploaded(host);
    primitive.execute(context, {x, rois}, {y});
    backend().download(y, host);
    return values_of(host);
  }

  Context context;
};

TEST_P(OnGpu, GivesNanForABadIndexAndRaisesTheFirstAtAWait) {
  const Tensor rois = uploaded(tensor_of({3, 5}, {0, 0, 0, 1, 1, 2.5, 0, 0, 1, 1, -4, 0, 0, 1, 1}));
  const std::vector<float> y = pooled(rois);
  EXPECT_EQ(y[0], 4);
  EXPECT_TRUE(std::isnan(y[1]) && std::isnan(y[2]));
  EXPECT_REFUSED(context.synchronize(),
                 "RoiPool: rois[1, 0], a batch index, is 2.5; must be in [0, 1)");
  EXPECT_NO_THROW(context.synchronize());
}

TEST_P(OnGpu, ReadsTheCountOnTheDevice) {
  const Tensor rois = uploaded(tensor_of({2, 5}, {0, 0, 0, 2, 1, 7, 0, 0, 1, 1}));
  const Tensor one = uploaded(tensor_of<int64_t>({1}, {1})),
               three = uploaded(tensor_of<int64_t>({1}, {3}));
  EXPECT_EQ(pooled(rois.counted(one.data<int64_t>())), (std::vector<float>{5, 0}));
  EXPECT_NO_THROW(context.synchronize());
  for (const float y : pooled(rois.counted(three.data<int64_t>()))) EXPECT_TRUE(std::isnan(y));
  EXPECT_REFUSED(context.synchronize(), "RoiPool: a count is 3; must be in [0, 2]");
}

TEST_P(OnGpu, ListsTheDescriptorsOfItsContext) {
  for (const PrimitiveDesc& desc :
       make_node(RoiPoolParams{})->descriptors({{{1, 4, 5, 5}}, {{2, 5}}}, context))
    EXPECT_EQ(desc.device, GetParam().device);
}

TEST_P(OnGpu, RefusesACpuPrimitive) {
  const Tensor x = normal({1, 5, 1, 1});
  EXPECT_REFUSED(make_node(YoloBoxHeadParams{})->prepare({x.desc()}).execute(context, {x}, {x}),
                 GetParam().name, "runs on cpu");
}

INSTANTIATE_TEST_SUITE_P(, OnGpu,
                         testing::Values(Target{"cuda", Device::cuda, Isa::ref},
                                         Target{"opencl", Device::opencl, Isa::ref}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace roikit::test
