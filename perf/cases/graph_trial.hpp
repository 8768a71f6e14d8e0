// Runs a graph file on the samples that it holds.
#pragma once

#include "roikit/roikit.hpp"

namespace roikit::cases {

/// Whether a JSON file is a graph, and not a case.
bool is_graph_file(const std::filesystem::path& path);

/// As `Graph::load`, but the nodes check the shapes of large random tensors before those are made.
Graph load_graph(const std::filesystem::path& path);

class GraphTrial {
 public:
  /// `options` narrow every node. A `threads` of 0 means all.
  GraphTrial(const Graph& graph, const Options& options, int threads, bool timed);

  const CompiledGraph& graph() const { return graph_; }
  Context& context() { return context_; }
  /// Without the counts that are added to cut them.
  std::size_t own_outputs() const;
  int threads() { return context_.host().threads(); }

  /// Before the first run: takes an input from a .npy file in place of its sample.
  void feed(const std::string& input, const std::filesystem::path& file);

  /// Returns the seconds that the calls took.
  double run(int calls = 1);
  /// The milliseconds of each step.
  std::vector<double> profile();
  /// The graph's own, with only their counted rows.
  std::vector<Tensor> planar_outputs();

 private:
  CompiledGraph compile(const Graph& graph, const Options& options, int threads, bool timed);
  void stage();

  Context context_;
  CompiledGraph graph_;
  std::map<std::string, Tensor> fed_;
  std::vector<Tensor> inputs_, outputs_;
  std::vector<TensorView> input_views_, output_views_;
};

}  // namespace roikit::cases
