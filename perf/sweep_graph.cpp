// Times a graph as a whole in each layout and precision, and one of those plans step by step.
#include <deque>

#include "base/internals.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/floor/floor.hpp"
#include "perf/sweep.hpp"
#include "runtime/operator.hpp"
#include "src/graph/order.hpp"

namespace roikit::perf {
namespace {

// A copy in which the feature maps that come in and go out are in the user's layout, unless the
// graph fixes theirs. Empty if no node reads a feature map.
std::optional<Graph> with_maps_in(const Graph& graph, Layout layout) {
  Graph copy;
  Graph::State& parts = state_of(copy) = state_of(graph);
  const graph::Order order = graph::order_of(parts);
  const auto fix = [&](PortRule& rule) { rule.layout = rule.layout.value_or(layout); };
  bool has_maps = false;
  for (std::size_t node = 0; node < parts.nodes.size(); ++node) {
    for (std::size_t port = 0; port < order.sources[node].size(); ++port) {
      if (parts.nodes[node].node->input(port).role != PortRole::features) continue;
      has_maps = true;
      const graph::Source source = order.sources[node][port];
      if (source.node == graph::Source::no_node && source.index < std::ssize(parts.inputs))
        fix(parts.inputs[source.index].rule);
    }
  }
  for (std::size_t i = 0; i < parts.outputs.size(); ++i) {
    const graph::Source source = order.outputs[i];
    if (source.node != graph::Source::no_node &&
        parts.nodes[source.node].node->outputs()[source.index].role == PortRole::features)
      fix(parts.outputs[i].rule);
  }
  return has_maps ? std::optional(copy) : std::nullopt;
}

// That of the first node which works in less than f32, if any does.
DataType precision_of(const CompiledGraph& graph) {
  for (const GraphStep& step : graph.steps()) {
    if (step.kind == GraphStep::Kind::node && step.desc.precision != DataType::f32)
      return step.desc.precision;
  }
  return DataType::f32;
}

class GraphSweep {
 public:
  GraphSweep(const Graph& file, std::string name, const Settings& settings)
      : graph_(file), name_(std::move(name)), settings_(settings) {
    precisions_ = {settings.options.precision};
    layouts_ = {std::nullopt};
    const std::optional<Graph> with_maps = with_maps_in(file, settings.from);
    if (!with_maps) return;
    graph_ = *with_maps;
    if (!settings.options.precision) precisions_ = {std::nullopt, DataType::bf16, DataType::f16};
    if (settings.layouts.empty()) {
      layouts_.insert(layouts_.end(), all_layouts.begin(), all_layouts.end());
    } else {
      layouts_.assign(settings.layouts.begin(), settings.layouts.end());
    }
  }

  Table run() {
    // One precision's plans are timed together, which also bounds the memory.
    for (const std::optional<DataType> precision : precisions_) {
      if (totals_.empty() || precision != totals_.front().desc.precision) time_plans(precision);
      ++done_;
    }
    totals_.insert(totals_.end(), steps_.begin(), steps_.end());
    return totals_;
  }

 private:
  void show(double share, const std::string& what) const {
    settings_.progress((done_ + share) / static_cast<double>(precisions_.size()), what);
  }

  void time_plans(std::optional<DataType> precision) {
    std::deque<cases::GraphTrial> trials;
    Table rows;
    for (const int threads : settings_.threads) {
      for (const std::optional<Layout> layout : layouts_) {
        Options options = settings_.options;
        options.precision = precision;
        options.layout = layout;
        try {
          trials.emplace_back(graph_, options, threads, settings_.timed_graphs);
          rows.push_back(row_of(trials.back(), options));
        } catch (const Error& error) {
          // Some node lacks that layout or precision. That is an error only if the user chose it.
          const bool was_chosen = totals_.empty() && (!layout || !settings_.layouts.empty());
          if (error.kind() != ErrorKind::unsupported || was_chosen) throw;
        }
      }
    }
    if (trials.empty()) return;
    verify(trials, precision);
    std::vector<Contestant> contestants;
    contestants.reserve(trials.size());
    for (cases::GraphTrial& trial : trials) {
      contestants.push_back({.work = [&trial](int calls) { return trial.run(calls); },
                             .evict = settings_.cold ? evictor(trial.context()) : nullptr});
    }
    const std::vector<Timing> timings =
        measure(contestants, [&](double share) { show(share, "timing"); });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i].timing = timings[i];
      if (totals_.empty() && rows[i].options.layout == layouts_.front())
        add_steps(rows[i], trials[i], contestants[i].evict);
    }
    std::ranges::stable_sort(
        rows, {}, [](const Row& row) { return std::pair(row.threads, row.timing.best_ms); });
    totals_.insert(totals_.end(), rows.begin(), rows.end());
  }

  // A graph in a low precision rounds between its nodes, which may rightly change what it selects.
  // So it is held against the reference kernels in the same precision, and with the room that
  // needs.
  void verify(std::deque<cases::GraphTrial>& trials, std::optional<DataType> precision) const {
    show(0, "verifying the graph");
    cases::GraphTrial reference(graph_, {.precision = precision, .max_isa = Isa::ref},
                                std::ranges::max(settings_.threads), false);
    reference.run();
    const std::vector<Tensor> want = reference.planar_outputs();
    const double room = precision_of(reference.graph()) == DataType::f32 ? 1e-3 : 5e-2;
    for (cases::GraphTrial& trial : trials) {
      trial.run();
      const std::string why = cases::difference(trial.planar_outputs(), want, {room, room, true});
      if (!why.empty()) throw WrongAnswer(name_ + ": " + why);
    }
  }

  Row row_of(cases::GraphTrial& trial, const Options& options) const {
    const CompiledGraph& graph = trial.graph();
    const Layout first = graph.inputs().empty() ? Layout::ncsp : graph.inputs()[0].format.layout;
    // The user's own list of layouts leaves no free plan to tell these rows from.
    const bool is_beside_free_plan = options.layout && settings_.layouts.empty();
    Row row{.subject = {name_},
            .desc = {.implementation = is_beside_free_plan ? "one layout" : "graph",
                     .device = graph.device(),
                     .layout = options.layout.value_or(first),
                     .out_layout = options.layout.value_or(graph.outputs()[0].format.layout),
                     .precision = precision_of(graph),
                     .cost = graph.cost()},
            .threads = trial.threads(),
            .cold = settings_.cold,
            .from = settings_.from,
            .options = options};
    for (const GraphPort& input : graph.inputs()) row.subject.shapes.push_back(input.shape);
    return row;
  }

  void add_steps(const Row& whole, cases::GraphTrial& trial, const std::function<void()>& evict) {
    constexpr std::size_t runs = 9;
    const std::vector<GraphStep>& steps = trial.graph().steps();
    std::vector<std::vector<double>> times(steps.size());
    for (std::size_t run = 0; run < runs; ++run) {
      if (evict) evict();
      const std::vector<double> profile = trial.profile();
      for (std::size_t i = 0; i < steps.size(); ++i) times[i].push_back(profile[i]);
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      Row& row = steps_.emplace_back(whole);
      row.desc = steps[i].desc;
      row.timing = timing_of(times[i]);
      row.step = steps[i].name + " (" + steps[i].op + ")";
    }
  }

  Graph graph_;
  std::string name_;
  const Settings& settings_;
  // Where one is empty, the graph chooses.
  std::vector<std::optional<DataType>> precisions_;
  std::vector<std::optional<Layout>> layouts_;
  int done_ = 0;  // precisions
  Table totals_, steps_;
};

}  // namespace

Table sweep_graph(const Graph& file, const std::string& name, const Settings& settings) {
  return GraphSweep(file, name, settings).run();
}

}  // namespace roikit::perf
