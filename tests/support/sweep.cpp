#include "tests/support/sweep.hpp"

#include <fstream>
#include <map>

#include "jit/isa.hpp"
#include "perf/cases/compare.hpp"

namespace roikit::test {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string why_absent(const Target& target) {
  return target.device == Device::cpu ? jit::why_not(target.isa) : why_unusable(target.device);
}

int stride() { return std::max(std::stoi("0" + environment("ROIKIT_TEST_STRIDE")), 1); }

// Whether the running test has met an operator that its target has.
bool met_kernels = false;

void skip_for_opencl() { GTEST_SKIP() << "OpenCL has RoiAlign and RoiPool alone"; }

// The count goes on from call to call, so that a strided run still meets every descriptor.
bool takes_its_turn() {
  static int turn = 0;
  return turn++ % stride() == 0;
}

const std::vector<Target> cpu_targets{{"ref", Device::cpu, Isa::ref},
                                      {"avx2", Device::cpu, Isa::avx2},
                                      {"avx512", Device::cpu, Isa::avx512}};

}  // namespace

std::vector<Target> all_targets() {
  std::vector<Target> all = cpu_targets;
  all.push_back({"cuda", Device::cuda, Isa::ref});
  all.push_back({"opencl", Device::opencl, Isa::ref});
  return all;
}

std::string name_of(const testing::TestParamInfo<Target>& info) { return info.param.name; }

void Sweep::SetUp() {
  met_kernels = false;
  routes_taken().clear();
  require(GetParam());
}

void Sweep::TearDown() {
  forced_route() = {};
  if (GetParam().device == Device::opencl && !met_kernels && !IsSkipped()) skip_for_opencl();
}

bool Sweep::has_kernels(const Node& node) {
  const bool has =
      GetParam().device != Device::opencl || node.op() == "RoiAlign" || node.op() == "RoiPool";
  met_kernels = met_kernels || has;
  return has;
}

void Sweep::expect_routes(List<std::string_view> routes) {
  // A strided run may leave out the one descriptor that takes a route.
  if (GetParam().isa == Isa::ref || stride() > 1) return;
  for (const std::string_view route : routes) {
    EXPECT_EQ(std::ranges::count(routes_taken(), route), 1)
        << route << " is not among " << testing::PrintToString(routes_taken());
  }
}

void HugeSweep::SetUp() {
  constexpr int64_t needed = int64_t{8} << 30;
  std::ifstream table("/proc/meminfo"), group("/sys/fs/cgroup/memory.max");
  int64_t kibibytes = 0, limit = 0;
  for (std::string word; table >> word && word != "MemAvailable:";) {
  }
  table >> kibibytes;
  if (kibibytes * 1024 < needed || (group >> limit && limit < needed))
    GTEST_SKIP() << "under 8 GiB of memory is free";
  Sweep::SetUp();
}

void require(const Target& target) {
  const std::string why = why_absent(target);
  if (why.empty()) return;
  ASSERT_NE(environment("ROIKIT_TEST_REQUIRE"), target.name) << why;
  GTEST_SKIP() << why;
}

std::vector<PrimitiveDesc> Sweep::descriptors(const Node& node, const Inputs& inputs,
                                              Options options) {
  if (!has_kernels(node)) {
    skip_for_opencl();
    // GoogleTest takes this exception for a result that is already reported.
    throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
  }
  options.device = GetParam().device;
  options.max_isa = GetParam().isa;
  std::vector<PrimitiveDesc> descs = node.descriptors(cases::descs_of(inputs), options);
  std::erase_if(descs, [](const PrimitiveDesc& desc) {
    return !desc.implementation.ends_with(GetParam().name);
  });
  EXPECT_FALSE(descs.empty());
  return descs;
}

void Sweep::check(const NodePtr& node, const Inputs& inputs, cases::Tolerance tolerance,
                  const Options& options) {
  if (!has_kernels(*node)) return;
  std::map<DataType, std::vector<Tensor>> rounded, wanted;
  static int runs = 0;
  for (const PrimitiveDesc& desc : descriptors(*node, inputs, options)) {
    if (!takes_its_turn()) continue;
    if (!wanted.contains(desc.precision)) {
      // Rounded just once, because Bochs rounds some ties wrongly, and only in vector code.
      rounded[desc.precision] = cases::rounded_inputs(*node, inputs, desc.precision);
      wanted[desc.precision] =
          cases::reference_outputs(*node, rounded[desc.precision], desc.precision, 0);
    }
    const Guard guard = ++runs % 5 == 0 ? Guard::before : Guard::after;
    ASSERT_EQ(cases::difference(run(*node, desc, rounded[desc.precision], 1 + runs % 3, guard),
                                wanted[desc.precision], tolerance),
              "")
        << cases::describe(desc) << " on " << to_string(inputs[0].shape());
  }
}

std::vector<float> Sweep::answer(const NodePtr& node, const Inputs& inputs) {
  const Options planar{Layout::ncsp, Layout::ncsp, DataType::f32};
  return values_of(run(*node, descriptors(*node, inputs, planar).at(0), inputs).at(0));
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(all_targets()), name_of);
INSTANTIATE_TEST_SUITE_P(, LargeSweep, testing::ValuesIn(all_targets()), name_of);
INSTANTIATE_TEST_SUITE_P(, HugeSweep, testing::ValuesIn(cpu_targets), name_of);
INSTANTIATE_TEST_SUITE_P(, CpuSweep, testing::ValuesIn(cpu_targets), name_of);

}  // namespace roikit::test
