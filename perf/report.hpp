// The perf tool's rows, as a table or as JSON.
#pragma once

#include "perf/measure.hpp"
#include "roikit/node.hpp"

namespace roikit::perf {

struct Row {
  std::string workload;
  PrimitiveDesc desc;
  int threads;
  Timing timing{};
  double floor_ms = 0, create_ms = 0;
  std::size_t scratch_bytes = 0;
  std::string step{};  ///< Of a graph, whose rows have no floor.
};

/// The rows of one workload.
void print_table(const std::vector<Row>& rows);
void print_json(const std::vector<Row>& rows);

}  // namespace roikit::perf
