#include <bit>
#include <cmath>

#include "perf/cases/compare.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

constexpr cases::Tolerance few_ulps{1e-37, 1e-6};
constexpr float inf = std::numeric_limits<float>::infinity();

TEST_P(Sweep, YoloBoxHead) {
  for (const auto& [anchors, classes] : {std::pair{1, 0}, {1, 3}, {2, 3}, {3, 2}, {3, 80}}) {
    for (const int side : {1, 4, 9}) {
      check(make_node(YoloBoxHeadParams{anchors, classes}),
            {normal({2, int64_t{anchors} * (5 + classes), side, side})}, few_ulps);
    }
  }
}

TEST_P(LargeSweep, YoloBoxHeadLargerThanTheCache) {
  check(make_node(YoloBoxHeadParams{3, 20}), {normal({3, 75, 171, 173})}, few_ulps);
}

TEST_P(CpuSweep, YoloBoxHeadInPlace) {
  const NodePtr node = make_node(YoloBoxHeadParams{3, 2});
  const Inputs inputs{normal({2, 21, 5, 7})};
  for (const PrimitiveDesc& desc : descriptors(*node, inputs)) {
    const Guarded x(converted(inputs[0], desc.precision, desc.layout), Guard::after);
    Context context;
    node->create(desc).execute(context, {x}, {x});
    EXPECT_TRUE(same_bits(x, run(*node, desc, inputs)[0])) << cases::describe(desc);
  }
}

// Each of the five channels holds `values`.
Inputs in_every_field(const std::vector<float>& values) {
  std::vector<float> all;
  for (int field = 0; field < 5; ++field) all.insert(all.end(), values.begin(), values.end());
  return {tensor_of({1, 5, 1, std::ssize(values)}, all)};
}

TEST_P(Sweep, ExpAndSigmoidAtTheExtremes) {
  const std::vector<float> y =
      answer(make_node(YoloBoxHeadParams{}),
             in_every_field({-inf, -3e38F, -200, 0, 88.8F, 3e38F, inf, NAN}));
  EXPECT_EQ(std::vector(y.begin(), y.begin() + 7), (std::vector<float>{0, 0, 0, 0.5F, 1, 1, 1}));
  EXPECT_EQ(std::vector(y.begin() + 16, y.begin() + 23),
            (std::vector<float>{0, 0, 0, 1, inf, inf, inf}));
  EXPECT_TRUE(std::isnan(y[7]) && std::isnan(y[23]));
}

double ulps(float got, double want) {
  if (!std::isnormal(static_cast<float>(want))) return 0;
  return std::abs(got - want) / std::ldexp(1.0, std::ilogb(want) - 23);
}

// With ROIKIT_TEST_EVERY_FLOAT set it takes every float from 2^-30 to 128, of either sign.
TEST_P(LargeSweep, ExpAndSigmoidAreWithinFourUlp) {
  const uint32_t step = std::getenv("ROIKIT_TEST_EVERY_FLOAT") != nullptr ? 1 : 1021;
  const uint32_t end = std::bit_cast<uint32_t>(128.F);
  double worst_sigmoid = 0, worst_exp = 0;
  for (auto bits = std::bit_cast<uint32_t>(0x1p-30F); bits < end;) {
    std::vector<float> x;
    for (; x.size() < 1U << 16 && bits < end; bits += step) {
      x.insert(x.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
    }
    const std::vector<float> y = answer(make_node(YoloBoxHeadParams{}), in_every_field(x));
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double exp = std::exp(double{x[i]});
      ASSERT_FALSE(std::isnan(y[i]) || std::isnan(y[2 * x.size() + i])) << x[i];
      worst_sigmoid = std::max(worst_sigmoid, ulps(y[i], exp / (1 + exp)));
      worst_exp = std::max(worst_exp, ulps(y[2 * x.size() + i], exp));
    }
  }
  EXPECT_LE(worst_sigmoid, 4);
  EXPECT_LE(worst_exp, 4);
}

}  // namespace
}  // namespace roikit::test
