// A graph as the host described it.
#pragma once

#include <set>

#include "roikit/graph.hpp"

namespace roikit {

struct Graph::State {
  struct Input {
    std::string name;
    Shape shape;
    PortRule rule;
    std::optional<Tensor> sample;
    std::string count;
  };
  struct Constant {
    std::string name;
    Tensor value;
  };
  struct NamedNode {
    std::string name;
    NodePtr node;
    std::vector<std::string> sources;
    Options options;
  };
  struct Output {
    std::string name, source;
    PortRule rule;
  };

  std::vector<Input> inputs;
  std::vector<Constant> constants;
  std::vector<NamedNode> nodes;
  std::vector<Output> outputs;

  /// Of each input, constant and node: its place among the inputs, or `no_input`.
  std::map<std::string, int> names;
  static constexpr int no_input = -1;
  std::set<std::string> output_names;
};

}  // namespace roikit
