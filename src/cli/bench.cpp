// roikit bench
#include <algorithm>
#include <chrono>
#include <map>

#include "jit/base/fail.hpp"
#include "nodes/common/operator.hpp"
#include "perf/floor.hpp"
#include "perf/report.hpp"
#include "src/cases/case.hpp"
#include "src/cases/graph_trial.hpp"
#include "src/cases/trial.hpp"
#include "src/cli/commands.hpp"

namespace roikit::cli {
namespace {

std::vector<PrimitiveDesc> worth_timing(const Node& node, Descs inputs, Options options) {
  const bool images = options.layout == Layout::rgba;
  if (images && !options.device) options.device = Device::opencl;
  if (!options.device && !probe(Device::cuda).usable) options.device = Device::cpu;
  std::vector<PrimitiveDesc> descs = node.descriptors(inputs, options);
  const bool keeps_layout =
      !options.out_layout && node.outputs().front().role == PortRole::features;
  // OpenCL is often the CPU again, only far slower, and few maps fit into its images.
  std::erase_if(descs, [&](const PrimitiveDesc& desc) {
    return (keeps_layout && desc.layout != desc.out_layout) ||
           (desc.device == Device::opencl && options.device != Device::opencl) ||
           (desc.layout == Layout::rgba && !images);
  });
  if (descs.empty())
    fail("no descriptor has layout {} in and out", name(options.layout.value_or(Layout::ncsp)));
  const auto is_ref = [](const PrimitiveDesc& desc) { return desc.implementation == "ref"; };
  if (options.max_isa == Isa::ref) return descs;
  const auto is_vector_code = [&](const PrimitiveDesc& desc) {
    return desc.device == Device::cpu && !is_ref(desc);
  };
  if (std::any_of(descs.begin(), descs.end(), is_vector_code)) std::erase_if(descs, is_ref);
  return descs;
}

double device_floor_ms(Backend& backend, int64_t read, int64_t written) {
  const auto buffer = [&](int64_t bytes) {
    return backend.allocate({{round_up(bytes + 1, 16) / 4}});
  };
  const Tensor from = buffer(read), to = buffer(written);
  const auto work = [&](int calls) {
    return backend.seconds_of([&] {
      for (int call = 0; call < calls; ++call) backend.read_and_write(from, to);
    });
  };
  return perf::measure(work, 0.1).best_ms;
}

std::vector<perf::Row> bench_workload(const cases::Case& workload, const Request& request) {
  const NodePtr node = workload.node();
  const std::vector<TensorView> planar(workload.inputs.begin(), workload.inputs.end());
  std::map<std::pair<Device, DataType>, double> floors;
  std::vector<perf::Row> rows;
  for (const PrimitiveDesc& desc :
       worth_timing(*node, cases::descs_of(workload.inputs), request.options)) {
    const auto start = std::chrono::steady_clock::now();
    node->create(desc);
    const std::chrono::duration<double, std::milli> creation =
        std::chrono::steady_clock::now() - start;

    cases::Trial trial(*node, desc, workload.inputs, request.threads);
    perf::Row row{workload.name, desc, trial.context().threads()};
    row.timing = perf::measure([&](int calls) { return trial.run(calls); });
    row.create_ms = creation.count();
    row.scratch_bytes = trial.scratch_bytes();
    const auto [floor, is_new] = floors.try_emplace({desc.device, desc.precision});
    if (is_new) {
      int64_t written = 0;
      for (const Tensor& output : trial.outputs()) {
        written += output.shape().elements() * static_cast<int64_t>(size_of(output.type()));
      }
      const int64_t read =
          dynamic_cast<const Operator&>(*node).needed_bytes(planar, desc.precision);
      floor->second = trial.backend() != nullptr
                          ? device_floor_ms(*trial.backend(), read, written)
                          : perf::memory_floor_ms(trial.context(), read, written);
    }
    row.floor_ms = floor->second;
    rows.push_back(row);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const perf::Row& a, const perf::Row& b) {
    return std::pair(a.desc.precision, a.timing.best_ms) <
           std::pair(b.desc.precision, b.timing.best_ms);
  });
  return rows;
}

// A row for the whole graph, and then one for each step.
std::vector<perf::Row> bench_graph(const std::filesystem::path& path, const Request& request) {
  cases::GraphTrial trial(Graph::load(path), request.options, request.threads, request.timed);
  const CompiledGraph& graph = trial.graph();
  PrimitiveDesc whole{"graph", graph.device(),
                      graph.inputs().empty() ? Layout::ncsp : graph.inputs()[0].format.layout,
                      graph.outputs()[0].format.layout};
  whole.cost = graph.cost();
  std::vector<perf::Row> rows{{path.stem().string(), whole, trial.threads()}};
  rows[0].timing = perf::measure([&](int calls) { return trial.run(calls); });
  constexpr std::size_t runs = 9;
  std::vector<std::vector<double>> times(graph.steps().size());
  for (std::size_t run = 0; run < runs; ++run) {
    const std::vector<double> profile = trial.profile();
    for (std::size_t i = 0; i < times.size(); ++i) times[i].push_back(profile[i]);
  }
  for (std::size_t i = 0; i < times.size(); ++i) {
    const GraphStep& step = graph.steps()[i];
    std::sort(times[i].begin(), times[i].end());
    rows.push_back(
        {rows[0].workload, step.desc, rows[0].threads, {times[i][0], times[i][runs / 2]}});
    rows.back().step = step.name + " (" + step.op + ")";
  }
  return rows;
}

}  // namespace

int bench(const Request& request) {
  const auto paths = cases::find_cases(request.paths);
  if (paths.empty()) fail("{}: there is no .json workload in it", request.paths.front().string());
  std::vector<perf::Row> all;
  for (const auto& path : paths) {
    const std::vector<perf::Row> rows = cases::is_graph_file(path)
                                            ? bench_graph(path, request)
                                            : bench_workload(cases::read_case(path), request);
    if (!request.json) perf::print_table(rows);
    all.insert(all.end(), rows.begin(), rows.end());
  }
  if (request.json) perf::print_json(all);
  return success;
}

}  // namespace roikit::cli
