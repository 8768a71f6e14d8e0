// One measurement of the perf tool.
#pragma once

#include "perf/measure.hpp"
#include "roikit/attributes.hpp"
#include "roikit/node.hpp"

namespace roikit::perf {

/// What was timed. Times can be compared only if all of this is the same.
struct Subject {
  std::string workload;  ///< Its name.
  /// These are empty for a graph.
  std::string op{}, dialect{};
  Attributes attributes{};      ///< All that are in force, with the defaults.
  std::vector<Shape> shapes{};  ///< Of the inputs.
};

struct Row {
  Subject subject;
  PrimitiveDesc desc;
  int threads;
  Timing timing{};
  bool cold = false;
  double floor_ms = 0, create_ms = 0;
  std::size_t scratch_bytes = 0;
  std::int64_t bytes = 0;  ///< That must be read and written.
  /// The user's own layout, and the time to reorder feature maps from it and back.
  Layout from = Layout::ncsp;
  double reorder_ms = 0;
  std::vector<double> rounds_with_reorders_ms{};
  Options options{};   ///< With these, the node lists the descriptor first.
  std::string step{};  ///< Of a graph, whose rows have no floor.

  bool is_of_graph() const { return subject.op.empty(); }
  double gigabytes_a_second() const { return static_cast<double>(bytes) / 1e6 / timing.best_ms; }
};

/// The rows of one workload or graph.
using Table = std::vector<Row>;

}  // namespace roikit::perf
