// Times a graph as a whole, and step by step.
#include <deque>

#include "perf/cases/compare.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/floor/floor.hpp"
#include "perf/sweep.hpp"

namespace roikit::perf {
namespace {

// A graph in a low precision rounds between its nodes, which may rightly change what it selects. So
// it is held against the reference kernels in the same precision, and with the room that needs.
void verify_graph(const Graph& graph, cases::GraphTrial& trial, const Options& options,
                  const std::string& name) {
  cases::GraphTrial reference(graph, {.precision = options.precision, .max_isa = Isa::ref},
                              trial.threads(), false);
  reference.run();
  trial.run();
  const double room = options.precision.value_or(DataType::f32) == DataType::f32 ? 1e-3 : 5e-2;
  if (const std::string why =
          cases::difference(trial.planar_outputs(), reference.planar_outputs(), {room, room, true});
      !why.empty())
    throw WrongAnswer(name + ": " + why);
}

Row row_of_whole(cases::GraphTrial& trial, const std::string& name) {
  const CompiledGraph& graph = trial.graph();
  Row row{
      .subject = {name},
      .desc = {.implementation = "graph",
               .device = graph.device(),
               .layout = graph.inputs().empty() ? Layout::ncsp : graph.inputs()[0].format.layout,
               .out_layout = graph.outputs()[0].format.layout,
               .cost = graph.cost()},
      .threads = trial.threads()};
  for (const GraphPort& input : graph.inputs()) row.subject.shapes.push_back(input.shape);
  return row;
}

void add_steps(Table& rows, const Row& whole, cases::GraphTrial& trial,
               const std::function<void()>& evict) {
  constexpr std::size_t runs = 9;
  const std::vector<GraphStep>& steps = trial.graph().steps();
  std::vector<std::vector<double>> times(steps.size());
  for (std::size_t run = 0; run < runs; ++run) {
    if (evict) evict();
    const std::vector<double> profile = trial.profile();
    for (std::size_t i = 0; i < steps.size(); ++i) times[i].push_back(profile[i]);
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Row& row = rows.emplace_back(whole);
    row.desc = steps[i].desc;
    row.timing = timing_of(times[i]);
    row.step = steps[i].name + " (" + steps[i].op + ")";
  }
}

}  // namespace

Table sweep_graph(const Graph& file, const std::string& name, const Settings& settings) {
  std::deque<cases::GraphTrial> trials;
  std::vector<Contestant> contestants;
  for (const int threads : settings.threads) {
    settings.progress(0, "verifying the graph");
    cases::GraphTrial& trial =
        trials.emplace_back(file, settings.options, threads, settings.timed_graphs);
    verify_graph(file, trial, settings.options, name);
    contestants.push_back({.work = [&trial](int calls) { return trial.run(calls); },
                           .evict = settings.cold ? evictor(trial.context()) : nullptr});
  }
  const std::vector<Timing> timings =
      measure(contestants, [&](double share) { settings.progress(share, "timing"); });
  Table rows;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    Row whole = row_of_whole(trials[i], name);
    whole.timing = timings[i];
    whole.cold = settings.cold;
    rows.push_back(whole);
    add_steps(rows, whole, trials[i], contestants[i].evict);
  }
  return rows;
}

}  // namespace roikit::perf
