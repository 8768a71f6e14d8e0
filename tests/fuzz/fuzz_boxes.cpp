// Any box values, through any fast path and between guard pages, give the reference's answer.
#include <iostream>

#include "perf/cases/trial.hpp"
#include "tests/support/problems.hpp"
#include "tests/support/run.hpp"

extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) try {
  using namespace roikit;        // NOLINT(google-build-using-namespace)
  using namespace roikit::test;  // NOLINT(google-build-using-namespace)
  std::size_t used = 0;
  const Choose choose = [&](int least, int most) {
    int value = 0;
    for (int range = most - least; range > 0; range >>= 8)
      value = value << 8 | (used < size ? data[used++] : 0);
    return least + value % (most - least + 1);
  };
  const int which = choose(0, 255), threads = choose(0, 1) == 0 ? 1 : 5;
  const auto guard = static_cast<Guard>(choose(0, 1));
  constexpr std::array draws{draw_pooling, draw_pooling, draw_selection, draw_stage};
  const Problem problem = draws.at(choose(0, draws.size() - 1))(choose);
  std::vector<PrimitiveDesc> descs =
      problem.node->descriptors(cases::descs_of(problem.inputs), {.device = Device::cpu});
  if (system_info().isa != Isa::ref)
    std::erase_if(descs, [](const PrimitiveDesc& desc) { return desc.implementation == "ref"; });
  const PrimitiveDesc& desc = descs[which % descs.size()];
  const std::string why = difference_from_reference(
      problem, desc, run(*problem.node, desc, problem.inputs, threads, guard));
  if (why.empty()) return 0;
  std::cerr << problem.node->op() << ", " << cases::describe(desc) << ": " << why << '\n';
  for (const std::size_t port : problem.box_ports)
    std::cerr << testing::PrintToString(values_of(problem.inputs[port])) << '\n';
  std::abort();
} catch (const roikit::Error& error) {
  if (error.kind() != roikit::ErrorKind::out_of_memory) throw;
  return 0;
}
