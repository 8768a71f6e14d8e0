// A graph as the compiler works on it. `model_of` makes it in three passes:
//
//   order.cpp       resolves names, and puts each node after its sources
//   model.cpp       works out shapes, types, counts and descriptors, and folds constants. It asks
//                   boxes.cpp where boxes need another form
//   precisions.cpp  drops the descriptors that would lower a precision unasked
#pragma once

#include "src/graph/parts.hpp"

namespace roikit::graph {

/// Values are named by their place in `Model::values`.
constexpr int no_value = -1;

/// A tensor of the graph, in whatever format.
struct Value {
  std::string name;
  Shape shape;
  DataType type;                 ///< What its readers' descriptors are listed for.
  std::optional<Tensor> data{};  ///< Planar: a constant's value, or a sample.
  bool constant = false;
  bool sets_a_shape = false;
  int count = no_value;   ///< The value that counts its valid rows.
  int images = no_value;  ///< Of boxes: the value that holds each row's image.
  /// Its rows past the count are filler, which a reader must not take for data. Otherwise they are
  /// what a node made of filler, such as pooled zeros, and a reader may pass over the count.
  bool has_filler = false;
  /// The 16-bit precisions that its readers may work in, because it is no more exact than that.
  std::vector<DataType> exact_in{};
};

/// What one input port of a node is given.
struct Read {
  int value;
  int count = no_value;  ///< The value's count, if the port takes it.
  Count::Kind count_kind = Count::Kind::none;
};

struct ModelNode {
  std::string name;
  NodePtr node;
  Options options;
  std::vector<Read> reads{};
  std::vector<int> writes{};
  std::vector<PrimitiveDesc> descs{};
  /// It takes any type, and is given reals of several. Each descriptor then has one for them all.
  bool unifies_reals = false;
};

struct ModelOutput {
  std::string name;
  int value;
  PortRule rule;
  bool is_added = false;
};

struct Model {
  std::vector<Value> values;     ///< The graph's inputs come first.
  std::vector<ModelNode> nodes;  ///< Those that an output needs, each after its sources.
  std::vector<ModelOutput> outputs;
  std::vector<std::string> folded;
  Device accelerator = Device::cpu;
};

Model model_of(const Graph::State& graph, const GraphOptions& options);

/// The last pass.
void settle_precisions(Model& model, const Graph::State& graph);

/// A value that a descriptor needs, and the format that it needs it in.
struct Need {
  int value;
  PortDesc format;
};

/// One for each port and each count. Every descriptor of a node gives the same values in the same
/// order.
std::vector<Need> needs_of(const Model& model, const ModelNode& node, const PrimitiveDesc& desc);
PortDesc format_of_count(const Model& model, const Read& read, const PrimitiveDesc& desc);

/// A view with a count of that kind. A count of the whole may have any shape of one element.
TensorView with_count(const TensorView& view, const TensorView& count, Count::Kind kind);

}  // namespace roikit::graph
