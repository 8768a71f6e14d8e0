// The inside of a CompiledGraph.
#pragma once

#include "base/internals.hpp"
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
  std::string name{};  ///< As `tensor:device,type,layout`.
};

constexpr int no_buffer = -1;

/// The buffers that one input port is given.
struct Operand {
  int buffer;
  int count = no_buffer;
  Count::Kind count_kind = Count::Kind::none;
};

struct Instruction {
  std::optional<Primitive> primitive;  ///< For a node.
  std::optional<Move> move;
  std::string label;
  std::vector<Operand> reads;
  std::vector<int> writes;  ///< Buffers.
  /// Whether all the values that its kernel checks are there before the first step.
  bool checks_early = false;
};

}  // namespace graph

struct CompiledGraph::State {
  std::vector<GraphPort> inputs, outputs;
  std::vector<GraphStep> steps;  ///< What the host sees of the instructions.
  std::vector<Tensor> samples;   ///< Of each input; without memory where it has none.
  std::vector<std::string> folded;
  Device device = Device::cpu;

  std::vector<graph::Buffer> buffers;  ///< The inputs come first.
  std::vector<graph::Instruction> instructions;
  std::vector<int> output_buffers;
  std::vector<Device> slots;
};

}  // namespace roikit
