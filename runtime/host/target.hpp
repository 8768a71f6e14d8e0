// A primitive or a compiled graph, as one thing that a binding can call.
#pragma once

#include <memory_resource>

#include "base/internals.hpp"
#include "roikit/graph.hpp"

namespace roikit::host {

struct TargetPort {
  std::string_view name;
  PortDesc format;
  bool is_map = false;        ///< Integers in it would be quantised values, and not plain numbers.
  std::int64_t channels = 0;  ///< Of an input that a blocked layout could hold.
  bool may_set_a_shape = false;
  int counted_by = -1;
  /// An output that only says how to cut the others, or that the dialect's engine lacks.
  bool is_internal = false;
  bool is_mostly_zero = false;
};

/// It refers to what it is made from.
class Target {
 public:
  explicit Target(const Primitive& primitive) : primitive_(&primitive) {}
  explicit Target(const CompiledGraph& graph) : graph_(&graph) {}

  std::string_view kind() const { return primitive_ != nullptr ? "primitive" : "graph"; }
  Device device() const;
  std::size_t inputs() const;
  std::size_t outputs() const;
  TargetPort input(std::size_t index) const;
  TargetPort output(std::size_t index) const;
  bool may_run_in_place() const;

  TensorDesc output_desc(std::size_t port, Views inputs) const;
  /// Appends a view with no data for each output.
  void add_output_views(Views inputs, std::pmr::vector<TensorView>& views) const;
  CompiledGraph::Scratch scratch(Context& context, Views inputs) const;
  void execute(Context& context, Views inputs, Views outputs, Filler filler) const;

 private:
  const Primitive* primitive_ = nullptr;
  const CompiledGraph* graph_ = nullptr;
};

}  // namespace roikit::host
