// Picks one choice for each stage so that their costs, and those of the moves between, sum least.
#pragma once

#include <functional>

#include "roikit/node.hpp"

namespace roikit::graph {

/// A node, or an input or output of the graph, whose choices are then its formats.
struct Stage {
  struct Choice {
    double cost;
    std::vector<PortDesc> reads, writes;
  };

  std::vector<int> reads, writes;  ///< Values. One that no stage writes is constant.
  std::vector<Choice> choices;     ///< Of two that cost the same, the earlier is taken.
};

using MoveCost = std::function<double(int value, const PortDesc& from, const PortDesc& to)>;

/// Stages come after those that they read from.
std::vector<int> choose(const std::vector<Stage>& stages, int values, const MoveCost& move_cost);

}  // namespace roikit::graph
