// Any graph file is refused with an Error, or compiles and runs.
#include "perf/cases/graph_trial.hpp"
#include "tests/fuzz/internal.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace roikit;  // NOLINT(google-build-using-namespace)
  try {
    cases::GraphTrial trial(Graph::parse({data, size}), {}, 1, false);
    trial.run();
    trial.planar_outputs();
  } catch (const Error& error) {
    if (roikit::test::is_internal(error, {data, size})) throw;
  }
  return 0;
}
