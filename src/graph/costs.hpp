// The costs that a graph is compiled by: estimates, or times on this machine.
#pragma once

#include "src/graph/model.hpp"
#include "src/graph/moves.hpp"

namespace roikit::graph {

class Costs {
 public:
  /// With timing, it replaces the cost of each descriptor, and gives every value a sample.
  Costs(Model& model, const GraphOptions& options);

  struct Priced {
    Move move;
    double cost;
  };
  /// Values of one shape share their moves.
  const Priced& move(int value, const PortDesc& from, const PortDesc& to);

 private:
  void time_node(ModelNode& node);

  Model& model_;
  Context* context_;
  Isa max_isa_;
  std::vector<int> first_alike_;  // for each value, the first that has its shape
  std::map<std::array<int, 7>, Priced> moves_;
};

}  // namespace roikit::graph
