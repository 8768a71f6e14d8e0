// roikit run

#include "jit/base/fail.hpp"
#include "src/cases/case.hpp"
#include "src/cases/graph_trial.hpp"
#include "src/cases/trial.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/write_files.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

void write_outputs(const fs::path& folder, const std::vector<Tensor>& outputs) {
  std::vector<fs::path> paths;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    paths.push_back(folder / fmt::format("{}.npy", i));
  write_files(paths, [&](std::size_t i, std::ostream& out) { files::write_npy(out, outputs[i]); });
}

int run_graph(const fs::path& path, const Request& request) {
  cases::GraphTrial trial(Graph::load(path), request.options, request.threads, request.timed);
  for (const std::string& given : request.inputs) {
    const std::size_t equals = given.find('=');
    if (equals == std::string::npos) fail("--input is \"{}\"; must be NAME=FILE.npy", given);
    trial.feed(given.substr(0, equals), given.substr(equals + 1));
  }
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
  if (!request.inputs.empty()) fail("--input is for graphs; {} is a case", file.string());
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
