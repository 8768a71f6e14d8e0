// roikit run
#include <algorithm>

#include "base/fail.hpp"
#include "base/internals.hpp"
#include "cli/commands.hpp"
#include "cli/write_files.hpp"
#include "perf/cases/case.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/cases/trial.hpp"
#include "runtime/operator.hpp"
#include "src/files/npy.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

bool is_numbered(const fs::path& name) {
  return name.extension() == ".npy" &&
         name.stem().string().find_first_not_of("0123456789") == std::string::npos;
}

// The files for `count` outputs, once it is sure that they may be written.
std::vector<fs::path> output_paths(const fs::path& folder, std::size_t count) {
  if (fs::exists(folder) && !fs::is_directory(folder))
    fail("--out is the file {}; must be a folder", folder.string());
  std::vector<fs::path> paths;
  paths.reserve(count);
  for (std::size_t i = 0; i < count; ++i) paths.push_back(folder / fmt::format("{}.npy", i));
  check_targets(paths);
  const fs::path real = fs::weakly_canonical(folder / ".");
  if (!fs::exists(real)) return paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(real)) {
    const fs::path name = entry.path().filename();
    if (is_numbered(name) && std::find(paths.begin(), paths.end(), folder / name) == paths.end()) {
      fail(
          "{} is there, and would pass for an output of this run, which has {}; remove it, or give "
          "--out another folder",
          (folder / name).string(), count);
    }
  }
  return paths;
}

void write_outputs(const std::vector<fs::path>& paths, const std::vector<Tensor>& outputs) {
  write_files(paths,
              [&](std::size_t i, std::ostream& out) { files::write_npy(out, outputs.at(i)); });
}

int run_graph(const fs::path& path, const Request& request) {
  cases::GraphTrial trial(cases::load_graph(path), request.options, request.threads, request.timed);
  for (const std::string& given : request.inputs) {
    const std::size_t equals = given.find('=');
    if (equals == std::string::npos) fail("--input is \"{}\"; must be NAME=FILE.npy", given);
    trial.feed(given.substr(0, equals), given.substr(equals + 1));
  }
  const std::vector<fs::path> paths = output_paths(request.out, trial.own_outputs());
  trial.run();
  const std::vector<double> times = trial.profile();
  write_outputs(paths, trial.planar_outputs());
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
  // Only the CPU has f64.
  const bool may_be_f64 = request.options.precision.value_or(DataType::f64) == DataType::f64 &&
                          request.options.device.value_or(Device::cpu) == Device::cpu;
  cases::Case one = cases::read_case(file, may_be_f64);
  Options options = request.options;
  options.layout = options.layout.value_or(Layout::ncsp);
  options.device = options.device.value_or(Device::cpu);
  const NodePtr node = one.node();
  // Feature maps set the precision. Parts that are joined must share one.
  const bool has_f64 = std::ranges::count(one.inputs, DataType::f64, &Tensor::type) > 0;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    Tensor& input = one.inputs[i];
    if (has_f64 && node->input(i).role == PortRole::any && is_real(input.type()))
      input = graph::converted(input, DataType::f64, Layout::ncsp);
    if (takes_precision(node->input(i).role) && input.type() == DataType::f64)
      options.precision = DataType::f64;
  }
  options.precision = options.precision.value_or(DataType::f32);
  const std::vector<fs::path> paths = output_paths(request.out, Internals::engine_outputs(*node));
  const PrimitiveDesc best = node->descriptors(cases::descs_of(one.inputs), options).front();
  cases::Trial trial(*node, best, one.inputs, request.threads);
  trial.run();
  write_outputs(paths, cases::as_the_engine_gives(*node, trial.planar_outputs()));
  return success;
}

}  // namespace roikit::cli
