// The inside of a CompiledGraph.
#pragma once

#include "roikit/graph.hpp"
#include "src/graph/moves.hpp"

namespace roikit {
namespace graph {

/// One tensor in one format.
struct Buffer {
  enum class Home { input, output, constant, slot };

  PortDesc format;
  Home home = Home::slot;
  int index = -1;  ///< Of the port, or of the slot of scratch.
  Tensor constant{};
};

struct Instruction {
  std::optional<Primitive> primitive;  ///< For a node.
  std::optional<Move> move;
  std::string label;
  std::vector<int> reads, writes;  ///< Buffers.
  std::vector<int> counts;         ///< For each that is read, the buffer of its count, or -1.
  /// Whether all the values that its kernel checks are there before the first step.
  bool checks_early = false;
};

}  // namespace graph

struct CompiledGraph::State {
  std::vector<GraphPort> inputs, outputs;
  std::vector<GraphStep> steps;  ///< What the host sees of the instructions.
  std::vector<std::string> folded;
  Device device = Device::cpu;

  std::vector<graph::Buffer> buffers;  ///< The inputs come first.
  std::vector<graph::Instruction> instructions;
  std::vector<int> output_buffers;
  std::vector<Device> slots;
};

}  // namespace roikit
