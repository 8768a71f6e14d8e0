// One measurement of the perf tool.
#pragma once

#include "perf/measure.hpp"
#include "roikit/node.hpp"

namespace roikit::perf {

struct Row {
  std::string workload;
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
  std::string step{};  ///< Of a graph, whose rows have no floor.

  double gigabytes_a_second() const { return static_cast<double>(bytes) / 1e6 / timing.best_ms; }
};

/// The rows of one workload or graph.
using Table = std::vector<Row>;

}  // namespace roikit::perf
