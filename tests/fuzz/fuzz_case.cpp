// Any case file is refused with an Error, or runs. Files that it names lie in the current folder.
#include <unistd.h>

#include <fstream>

#include "perf/cases/case.hpp"
#include "perf/cases/trial.hpp"
#include "tests/fuzz/internal.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace roikit;  // NOLINT(google-build-using-namespace)
  static const std::string path = "fuzzed-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    const cases::Case one = cases::read_case(path);
    const NodePtr node = one.node();
    std::vector<PrimitiveDesc> descs =
        node->descriptors(cases::descs_of(one.inputs), {.device = Device::cpu});
    // The reference may rightly take hours over a million samples a bin.
    const std::string best = descs.front().implementation;
    std::erase_if(descs, [&](const PrimitiveDesc& desc) { return desc.implementation != best; });
    cases::Trial trial(*node, descs[size % descs.size()], one.inputs, 1);
    trial.run();
    cases::as_the_engine_gives(*node, trial.planar_outputs());
  } catch (const Error& error) {
    if (roikit::test::is_internal(error, {data, size})) throw;
  }
  return 0;
}
