// The tester that runs implementation x layout x precision against the reference.
//
// ROIKIT_TEST_REQUIRE=avx512 (or another target) makes that target's absence a failure.
// ROIKIT_TEST_STRIDE=N takes every Nth descriptor, for slow emulators.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/run.hpp"

namespace roikit::test {

struct Target {
  std::string name;
  Device device;
  Isa isa;
  friend void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }
};

std::vector<Target> all_targets();
std::string name_of(const testing::TestParamInfo<Target>& info);

/// For SetUp: skips the test if the target cannot run here.
void require(const Target& target);

/// Each of its tests runs once for each target, and is skipped where that cannot run.
class Sweep : public testing::TestWithParam<Target> {
 protected:
  static constexpr cases::Tolerance rounding{2e-5, 1e-5}, exact{0, 0};
  /// For outputs that copy their inputs, which have NaNs.
  static constexpr cases::Tolerance same_values{.nans_match = true};

  void SetUp() override;

  void TearDown() override;

  /// OpenCL has RoiAlign and RoiPool alone. `check` passes over other operators there, and asking
  /// for their descriptors ends the test as skipped.
  static bool has_kernels(const Node& node);

  /// Generated code has taken each of these routes since the test began.
  static void expect_routes(List<std::string_view> routes);

  /// This target's descriptors.
  static std::vector<PrimitiveDesc> descriptors(const Node& node, const Inputs& inputs,
                                                Options options = {});
  /// All of them give the reference's answer.
  static void check(const NodePtr& node, const Inputs& inputs,
                    cases::Tolerance tolerance = rounding, const Options& options = {});
  /// The first output of this target's planar f32 descriptor.
  static std::vector<float> answer(const NodePtr& node, const Inputs& inputs);
};

/// For tests that need generated code or host memory.
class CpuSweep : public Sweep {};
/// For shapes too large for an emulator in a quick run.
class LargeSweep : public Sweep {};

/// For tensors of gigabytes. They are skipped where memory is short.
class HugeSweep : public Sweep {
 protected:
  void SetUp() override;
};

/// Around each vector width and each block.
inline constexpr std::array channel_counts{1, 3, 7, 8, 9, 15, 16, 17, 31, 33, 40, 64, 70, 129};

}  // namespace roikit::test
