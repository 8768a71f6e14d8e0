// roikit run
#include <unistd.h>

#include <fstream>

#include "jit/base/fail.hpp"
#include "src/cases/case.hpp"
#include "src/cases/graph_trial.hpp"
#include "src/cases/trial.hpp"
#include "src/cli/commands.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

// Each file gets its name only once all are whole.
void write_outputs(const fs::path& folder, const std::vector<Tensor>& outputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("--out {}: cannot make the folder: {}", folder.string(), error.message());
  const auto draft = [&](std::size_t i) {
    return folder / fmt::format(".{}.{}.part", i, getpid());
  };
  try {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::ofstream out(draft(i), std::ios::binary);
      files::write_npy(out, outputs[i]);
      out.close();
      if (!out)
        fail("--out {}: cannot write {}.npy: {}", folder.string(), i,
             std::generic_category().message(errno));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      fs::rename(draft(i), folder / fmt::format("{}.npy", i));
  } catch (...) {
    for (std::size_t i = 0; i < outputs.size(); ++i) fs::remove(draft(i), error);
    throw;
  }
}

int run_graph(const fs::path& path, const Request& request) {
  cases::GraphTrial trial(Graph::load(path), request.options, request.threads, request.timed);
  trial.run();
  const std::vector<double> times = trial.profile();
  write_outputs(request.out, trial.planar_outputs());
  for (std::size_t i = 0; i < times.size(); ++i) {
    const GraphStep& step = trial.graph().steps()[i];
    fmt::print("{:<20} {:<20} {:<30}{:>10.4f} ms\n", step.name, step.op, cases::describe(step.desc),
               times[i]);
  }
  return success;
}

}  // namespace

int run(const Request& request) {
  const fs::path& path = request.paths.front();
  const fs::path file = fs::is_directory(path) ? path / "case.json" : path;
  if (cases::is_graph_file(file)) return run_graph(file, request);
  const cases::Case one = cases::read_case(file);
  Options options = request.options;
  options.layout = options.layout.value_or(Layout::ncsp);
  options.precision = options.precision.value_or(DataType::f32);
  options.device = options.device.value_or(Device::cpu);
  const NodePtr node = one.node();
  const PrimitiveDesc best = node->descriptors(cases::descs_of(one.inputs), options).front();
  cases::Trial trial(*node, best, one.inputs, request.threads);
  trial.run();
  write_outputs(request.out, cases::as_the_engine_gives(*node, trial.planar_outputs()));
  return success;
}

}  // namespace roikit::cli
