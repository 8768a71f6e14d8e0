// Shapes that send the pooling drivers down each of their routes.
#include <cmath>

#include "perf/cases/trial.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

NodePtr align(int size, int ratio = 2) {
  return make_node("RoiAlign", Dialect::torchvision,
                   {{"output_size", size}, {"sampling_ratio", ratio}});
}

TEST_P(Sweep, PoolsOneSmallBoxOnALargeMap) {
  const Shape x{1, 18, 40, 50};
  check(align(1, 1), {normal(x), random_rois(x, 1, 1, 0.1F)});
  check(make_node(RoiPoolParams{}), {normal(x), random_rois(x, 2, 1, 0.03F)}, exact);
  check(make_node(PsRoiPoolParams{.out_w = 2}), {normal(x), random_rois(x, 2, 1, 0.03F)});
  expect_routes({"direct", "gathered"});
}

TEST_P(Sweep, PoolsManyBoxesOnASmallMap) {
  const Shape x{1, 70, 6, 7};
  check(align(2), {normal(x), random_rois(x, 60)});
  expect_routes({"packed"});
}

TEST_P(Sweep, PoolsAMapThousandsOfPixelsWide) {
  const Shape x{1, 4, 3, 2500};
  const Inputs inputs = with_separate_indices(normal(x), random_rois(x, 3));
  using Mode = RoiAlignParams::Mode;
  for (const Mode mode : {Mode::average, Mode::max_corner, Mode::max_sample}) {
    check(make_node(RoiAlignParams{.out_h = 2, .out_w = 3, .mode = mode}), inputs);
  }
  check(make_node(RoiPoolParams{2, 3}), {normal(x), random_rois(x, 3)}, exact);
}

TEST_P(LargeSweep, PoolsALongListUpToItsEnd) {
  const Shape x{2, 4, 6, 6};
  const Tensor rois = random_rois(x, 9000);
  rois.data<float>()[int64_t{5} * 8000] = -1;
  rois.data<float>()[int64_t{5} * 8001] = 77;
  check(make_node(RoiPoolParams{.bad_index = BadIndex::minus_one_ends_list}), {normal(x), rois},
        exact);
  check(make_node(PsRoiPoolParams{.out_w = 2, .bad_index = BadIndex::minus_one_ends_list}),
        {normal(x), rois});
}

TEST_P(Sweep, PoolsMoreChannelsThanASlab) {
  for (const int channels : {96, 300, 304}) {
    const Shape x{1, channels, 5, 6};
    check(align(2), {normal(x), random_rois(x, 3)});
  }
  expect_routes({"many slabs"});
}

TEST_P(Sweep, PoolsBinsOfManyPixels) {
  const Shape x{1, 9, 70, 150};
  const Inputs inputs{normal(x), tensor_of({1, 5}, {0, -3, 1, 160, 66})};
  check(align(2, 0), inputs);
  check(make_node(RoiPoolParams{2, 1}), inputs, exact);
}

TEST_P(Sweep, PoolsBinsOfEveryHeight) {
  constexpr int tallest = 17;
  const Tensor rois({{tallest, 5}});
  for (int64_t box = 0; box < tallest; ++box) {
    std::ranges::copy(std::array{0.F, 0.F, 1.F, 2.F, static_cast<float>(1 + box)},
                      rois.data<float>() + 5 * box);
  }
  const Inputs inputs{normal({1, 139, tallest + 2, 4}), rois};
  check(align(1, 0), inputs);
  check(make_node(RoiPoolParams{1, 2}), inputs, exact);
}

TEST_P(LargeSweep, PoolsIntoAnOutputLargerThanTheCache) {
  for (const int channels : {128, 133, 152}) {
    const Shape x{1, channels, 12, 12};
    check(align(7, 1), {normal(x), random_rois(x, 520)});
  }
  const Shape x{1, int64_t{64} * 9, 9, 9};
  check(make_node(PsRoiAlignParams{3, 3, 1, 1}), {normal(x), random_rois(x, 5500)});
  expect_routes({"streamed"});
}

TEST_P(LargeSweep, PoolsIntoALargeOutputThatStartsInsideACacheLine) {
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "only the CPU streams its output";
  const Shape x{1, 80, 12, 12};
  const Inputs inputs{normal(x), random_rois(x, 420)};
  const NodePtr node = align(7, 1);
  for (const PrimitiveDesc& desc : descriptors(*node, inputs, {.precision = DataType::f32})) {
    const Tensor aligned = run(*node, desc, inputs)[0];
    const Tensor map = converted(inputs[0], DataType::f32, desc.inputs[0].layout);
    const Guarded room({{static_cast<int64_t>(aligned.desc().bytes() / sizeof(float)) + 1}});
    const TensorView shifted(room.data(), aligned.desc());
    Context context;
    node->create(desc).execute(context, {map, inputs[1]}, {shifted});
    EXPECT_TRUE(same_bits(shifted, aligned)) << cases::describe(desc);
    EXPECT_TRUE(std::isnan(room.data<float>()[room.shape()[0] - 1])) << cases::describe(desc);
  }
  expect_routes({"streamed"});
}

TEST_P(LargeSweep, PoolsMoreBoxesThanArePlannedAtOnce) {
  const Shape x{3, 3, 90, 120};
  check(align(2, 0), {normal(x), random_rois(x, 3000, 1, 0.1F)});
  expect_routes({"planned in chunks"});
}

TEST_P(LargeSweep, PoolsMoreBinsThanAreStagedAtOnce) {
  const Shape x{1, 35, 20, 20};
  check(align(101, 1), {normal(x), random_rois(x, 2)});
  for (const int size : {32, 33})
    check(align(size, 1), {normal({1, 48, 20, 20}), random_rois(x, 2)});
  expect_routes({"staged by rows"});
}

TEST_P(LargeSweep, PoolsMapsThatFitOnlyNarrowSlabs) {
  for (const Shape& x : {Shape{1, 11, 400, 500}, Shape{1, 6, 600, 620}}) {
    check(align(3, 0), {normal(x), random_rois(x, 8)});
    check(make_node(RoiPoolParams{3, 3}), {normal(x), random_rois(x, 24)}, exact,
          {.precision = DataType::f32});
  }
  expect_routes({"narrow slabs"});
}

TEST_P(LargeSweep, PoolsCellsOfAMapTooLargeToPack) {
  const Shape x{1, 36, 400, 380};
  const PsRoiPoolParams cells{
      .out_h = 3, .out_w = 2, .mode = PsRoiPoolParams::Mode::bilinear, .cells_y = 2, .cells_x = 2};
  check(make_node(cells), {normal(x), as_fractions(awkward_rois(x), x)}, rounding,
        {.precision = DataType::f32});
  expect_routes({"compacted"});
}

TEST_P(LargeSweep, PoolsARotatedBoxTooLargeToPlan) {
  const Shape x{1, 2, 720, 740};
  const Tensor boxes = tensor_of(
      {3, 6}, {0, 370, 360, 900, 800, 0.3F, 0, 50, 60, 20, 30, 1, 0, NAN, 0, 900, 900, 0});
  check(make_node(RoiAlignRotatedParams{2, 3}), {normal(x), boxes}, rounding,
        {.layout = Layout::ncsp});
  expect_routes({"unplanned"});
}

// All its samples would take hours. On a map of ones, its mean is the share of them that are on the
// map.
TEST_P(LargeSweep, PoolsAnEnormousRotatedBoxOnAThinMap) {
  constexpr int width = 1 << 16;
  constexpr float side = 1 << 18;
  const Inputs inputs{tensor_of({1, 1, 4, width}, std::vector(std::size_t{4} * width, 1.F)),
                      tensor_of({1, 6}, {0, width / 2.F, 2, side, side, 0.7F})};
  const double share =
      5.0 * width / side / side;  // a sample up to a pixel before the map counts too
  EXPECT_NEAR(answer(make_node(RoiAlignRotatedParams{}), inputs).at(0), share, share / 100);
}

TEST_P(LargeSweep, PoolsAMapTooLargeToPack) {
  const Shape x{1, 9, 780, 800};
  check(align(3), {normal(x), random_rois(x, 40)});
  expect_routes({"gathered", "direct"});
}

TEST_P(LargeSweep, PoolsToTheSameBitsAtAnyThreadCount) {
  const Shape x{2, 72, 30, 40};
  const Inputs inputs{normal(x), random_rois(x, 300)};
  for (const NodePtr& node : {align(3, 0), make_node(PsRoiPoolParams{3, 3})}) {
    if (!has_kernels(*node)) continue;
    for (const PrimitiveDesc& desc : descriptors(*node, inputs, {.precision = DataType::f32})) {
      const Tensor alone = run(*node, desc, inputs)[0];
      for (const int threads : {2, 7, 64}) {
        EXPECT_TRUE(same_bits(run(*node, desc, inputs, threads)[0], alone))
            << cases::describe(desc) << " on " << threads << " threads";
      }
    }
  }
}

TEST_P(Sweep, PoolsBoxesOfAnyPrecision) {
  const Shape x{1, 8, 9, 9};
  for (const DataType type : {DataType::bf16, DataType::f16}) {
    const Tensor rois = converted(random_rois(x, 5), type, Layout::ncsp);
    EXPECT_EQ(answer(align(2), {normal(x), rois}),
              answer(align(2), {normal(x), cases::to_planar(rois)}));
  }
}

TEST_P(CpuSweep, ScratchIsBoundedWhateverTheMap) {
  constexpr int channels = 5 * 49;
  const MultiLevelRoiAlignParams pyramid{7, 7, 2, {0.25F, 0.125F}};
  for (const NodePtr& node :
       {align(7), align(14, 0), make_node(RoiPoolParams{7, 7}), make_node(PsRoiAlignParams{7, 7}),
        make_node(PsRoiPoolParams{7, 7}), make_node(DeformablePsRoiPoolParams{5, 7}),
        make_node(RoiAlignRotatedParams{7, 7, 1, 2}), make_node(pyramid)}) {
    const int64_t columns = node->op() == "RoiAlignRotated" ? 6 : 5;
    const auto in_order = [&](const auto& x, const auto& rois) {
      return node->op() == "MultiLevelRoiAlign" ? std::vector{rois, x, x} : std::vector{x, rois};
    };
    for (const PrimitiveDesc& desc :
         descriptors(*node, in_order(normal({1, channels, 1, 1}), normal({1, columns})))) {
      const Primitive primitive = node->create(desc);
      for (const int64_t side : {64, 250, 540, 2000}) {
        const TensorView x{nullptr, {{8, channels, side, side}, desc.precision, desc.layout}};
        const TensorView rois{nullptr, TensorDesc{{8000, columns}}};
        ASSERT_LE(primitive.scratch_bytes(Context::with_threads(1), in_order(x, rois)), 16U << 20)
            << node->op() << ", " << cases::describe(desc) << ", side " << side;
      }
    }
  }
}

}  // namespace
}  // namespace roikit::test
