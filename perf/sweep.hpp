// Times a workload on each of its descriptors, or a graph.
#pragma once

#include "perf/cases/case.hpp"
#include "perf/row.hpp"
#include "roikit/graph.hpp"

namespace roikit::perf {

struct Settings {
  Options options;
  std::vector<Layout> layouts;  ///< Each in turn stands for `options.layout`. Empty for all.
  std::vector<int> threads;
  Layout from = Layout::ncsp;
  bool cold = false, timed_graphs = false;
  /// Told the share that is done, and what comes next.
  std::function<void(double, const std::string&)> progress;
};

/// A descriptor whose answer is not the reference's.
struct WrongAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Each descriptor is verified before it is timed. The rows go by precision, threads and time.
Table sweep(const cases::Case& workload, const Settings& settings);

/// A row for the whole graph in each precision, thread count and layout, where the compiler's own
/// choice counts as one more layout. Then come the steps of the first of those plans.
Table sweep_graph(const Graph& file, const std::string& name, const Settings& settings);

}  // namespace roikit::perf
