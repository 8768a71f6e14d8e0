// Resolves a graph's names, and puts each node after its sources.
#pragma once

#include "src/graph/parts.hpp"

namespace roikit::graph {

struct Source {
  static constexpr int no_node = -1;
  int node;
  /// The node's output. With no node, the place among the graph's inputs and then its constants.
  int index;
};

/// Its lists go by the places in the graph's own.
struct Order {
  /// All nodes. Those that an output needs come first, and the others are only checked.
  std::vector<int> nodes;
  std::size_t needed = 0;
  std::vector<std::vector<Source>> sources;  ///< Of each node.
  std::vector<Source> outputs;
  std::vector<std::optional<Source>> input_counts;
  std::vector<bool> optional_outputs_are_read;  ///< Of each node.
};

/// Refuses an unknown name and a cycle.
Order order_of(const Graph::State& graph);

/// How an error names a node's input.
std::string port_label(const Graph::State::NamedNode& node, std::size_t port);

}  // namespace roikit::graph
