// A graph of nodes, which chooses their layouts. docs/graphs.md has the rules and the file format.
#pragma once

#include <filesystem>
#include <map>

#include "roikit/attributes.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// What the host fixes of a graph's input or output. The graph chooses whatever is empty.
struct PortRule {
  std::optional<Layout> layout{};
  std::optional<DataType> type = DataType::f32;  ///< An output of integers keeps its own.
  std::optional<Device> device = Device::cpu;
};

struct GraphOptions {
  /// Narrows the descriptors of every node, where the node's own options are silent.
  Options nodes{};
  /// A GPU that nodes may use where it pays. One that a port or a node is fixed on counts too.
  Device accelerator = Device::cpu;
  /// Times each choice on the inputs' samples, with this context, in place of estimating.
  Context* time_with = nullptr;
  /// Adds an output after the graph's own for each count of theirs that is not yet among them.
  bool adds_counts = false;
};

/// An input or output of a compiled graph.
struct GraphPort {
  std::string name;
  PortDesc format;
  Shape shape;  ///< That it was compiled for. Only a feature map's channel count binds.
  /// The input or output, on the same side, that says how many rows are valid; -1 if none does.
  int counted_by = -1;
  bool is_added = false;  ///< It is one of the counts that `GraphOptions::adds_counts` asks for.
};

struct GraphStep {
  enum class Kind { node, reorder, copy };

  Kind kind = Kind::node;
  std::string name;  ///< Of the node, or of the tensor that is moved.
  std::string op;
  PrimitiveDesc desc;  ///< Its cost is in microseconds, estimated or timed.
};

/// It is immutable: many threads may run it at once, each with a context of its own.
class ROIKIT_API CompiledGraph {
 public:
  const std::vector<GraphPort>& inputs() const;
  const std::vector<GraphPort>& outputs() const;
  const std::vector<GraphStep>& steps() const;
  /// The nodes that ran once, while compiling, because all their inputs are constant.
  const std::vector<std::string>& folded() const;
  /// The sum of the steps' costs.
  double cost() const;
  /// The device that its context must be for.
  Device device() const;

  TensorDesc output_desc(std::size_t port, Views inputs) const;
  /// All of them, in the time that one takes.
  std::vector<TensorDesc> output_descs(Views inputs) const;
  /// What a call takes from the scratch of `context`, and from that of `context.host()` if that is
  /// another. It covers the intermediate tensors.
  struct Scratch {
    std::size_t bytes, host_bytes;
  };
  Scratch scratch(Context& context, Views inputs) const;

  void execute(Context& context, Views inputs, Views outputs) const;
  void execute(Context& context, Views inputs, OutputList outputs) const;
  /// Executes, waiting after each step, and returns the milliseconds of each.
  std::vector<double> profile(Context& context, Views inputs, Views outputs) const;

  struct State;

 private:
  friend class Graph;
  friend struct Internals;
  explicit CompiledGraph(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A host's own operators, by the names that its graph files give them.
using HostOperators = std::map<std::string, std::function<NodePtr(const Attributes&)>, std::less<>>;

/// Parts may be added in any order. A source is the name of an input, a constant or a node, which
/// stands for its first output, or `node.port`.
class ROIKIT_API Graph {
 public:
  Graph();

  static Graph load(const std::filesystem::path& file, const HostOperators& host = {});
  /// Files that the text names are looked for in `folder`.
  static Graph parse(std::string_view json, const std::filesystem::path& folder = {},
                     const HostOperators& host = {});

  /// `shape` is a typical one, for the costs.
  Graph& input(std::string name, const Shape& shape, const PortRule& rule = {});
  /// Timing needs a sample of all but feature maps, and compiling needs one of sizes. A sample of
  /// integers sets the input's type.
  Graph& input(std::string name, const Tensor& sample, const PortRule& rule = {});
  /// Says that the input `count`, as `TensorView::counted` takes it, counts the input `rows`.
  Graph& count(const std::string& rows, std::string count);
  Graph& constant(std::string name, const Tensor& value);
  Graph& node(std::string name, NodePtr node, std::vector<std::string> sources,
              const Options& options = {});
  Graph& output(std::string name, std::string source, const PortRule& rule = {});

  CompiledGraph compile(const GraphOptions& options = {}) const;

  struct State;

 private:
  friend struct Internals;
  State& edit();
  std::shared_ptr<State> state_;  // copied before a change if it is shared
};

}  // namespace roikit
