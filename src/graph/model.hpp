// A graph with its names resolved, its nodes in order, its shapes known and its constants folded.
#pragma once

#include "src/graph/parts.hpp"

namespace roikit::graph {

struct Value {
  std::string name;
  Shape shape;
  DataType type;  ///< What its readers' descriptors are listed for.
  /// The 16-bit precisions that its readers may work in, because it is no more exact than that.
  std::vector<DataType> halves;
  std::optional<Tensor> data;  ///< Planar: a constant's value, or a sample.
  bool constant = false;
  bool sets_a_shape = false;
  int count = -1;  ///< The value that counts its valid rows.
};

struct Use {
  std::string name;
  NodePtr node;
  /// Its ports, and then the counts that it reads.
  std::vector<int> reads;
  /// For each port, the place of its count in `reads`, or -1.
  std::vector<int> counts;
  std::vector<int> writes;
  std::vector<PrimitiveDesc> descs;
};

struct Model {
  std::vector<Value> values;  ///< The graph's inputs come first.
  std::vector<Use> uses;      ///< Those that an output needs, each after its sources.
  std::vector<int> outputs;
  std::vector<std::string> folded;
  Device accelerator = Device::cpu;
};

Model resolve(const Graph::State& graph, const GraphOptions& options);

/// A use's inputs in the formats of `desc`, and outputs for them, from the values' data.
struct Rehearsal {
  Rehearsal(const Model& model, const Use& use, const PrimitiveDesc& desc, Context& context);
  void run() { primitive.execute(where, input_views, output_views); }

  Primitive primitive;
  Context& where;
  std::vector<Tensor> inputs, outputs;
  std::vector<TensorView> input_views, output_views;
};

/// The format in which a descriptor takes `use.reads[index]`.
PortDesc format_read(const Use& use, const PrimitiveDesc& desc, std::size_t index);

}  // namespace roikit::graph
