#include "src/graph/order.hpp"

#include "base/fail.hpp"
#include "base/names.hpp"

namespace roikit::graph {
namespace {

class Names {
 public:
  explicit Names(const Graph::State& graph) {
    int index = 0;
    for (const auto& input : graph.inputs) sources_[input.name] = {Source::no_node, index++};
    for (const auto& constant : graph.constants)
      sources_[constant.name] = {Source::no_node, index++};
    for (int node = 0; node < std::ssize(graph.nodes); ++node)
      sources_[graph.nodes[node].name] = {node, 0};
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
      const std::vector<Port>& ports = graph.nodes[node].node->outputs();
      if (ports.empty())
        fail("node \"{}\" has no outputs; it must have at least one", graph.nodes[node].name);
      for (int port = 0; port < std::ssize(ports); ++port)
        sources_.insert({graph.nodes[node].name + "." + ports[port].name, {node, port}});
    }
  }

  Source find(const std::string& name) const {
    if (const auto found = sources_.find(name); found != sources_.end()) return found->second;
    std::vector<std::string_view> names;
    names.reserve(sources_.size());
    for (const auto& entry : sources_) names.push_back(entry.first);
    if (names.empty())
      fail("unknown source \"{}\"; the graph has no inputs, constants or nodes", name);
    return sources_.at(std::string(names[find_name("source", name, names)]));
  }

 private:
  std::map<std::string, Source> sources_;
};

class Sorter {
 public:
  Sorter(const Graph::State& graph, Order& order)
      : graph_(graph), order_(order), marks_(graph.nodes.size(), Mark::unseen) {}

  // Depth first, on a stack of its own, since a file may hold a chain of any length.
  void add_with_sources(int root) {
    if (root == Source::no_node || marks_[root] == Mark::added) return;
    struct Visit {
      int node;
      std::size_t next_port = 0;
    };
    std::vector<Visit> path{{root}};
    marks_[root] = Mark::on_the_path;
    while (!path.empty()) {
      const int node = path.back().node;
      const std::size_t port = path.back().next_port++;
      if (port == order_.sources[node].size()) {
        order_.nodes.push_back(node);
        marks_[node] = Mark::added;
        path.pop_back();
        continue;
      }
      const int source = order_.sources[node][port].node;
      if (source == Source::no_node || marks_[source] == Mark::added) continue;
      if (marks_[source] == Mark::on_the_path) {
        fail("{}: its source \"{}\" depends on this node; a graph may have no cycle",
             port_label(graph_.nodes[node], port), graph_.nodes[node].sources[port]);
      }
      marks_[source] = Mark::on_the_path;
      path.push_back({source});
    }
  }

 private:
  enum class Mark { unseen, on_the_path, added };

  const Graph::State& graph_;
  Order& order_;
  std::vector<Mark> marks_;
};

}  // namespace

std::string port_label(const Graph::State::NamedNode& node, std::size_t port) {
  const std::vector<Port>& ports = node.node->inputs();
  return fmt::format("node \"{}\", port {}", node.name,
                     port < ports.size() ? ports[port].name : std::to_string(port));
}

Order order_of(const Graph::State& graph) {
  const Names names(graph);
  Order order;
  order.optional_outputs_are_read.resize(graph.nodes.size());
  const auto find = [&](const std::string& where, const std::string& name) {
    const Source source = within(where, [&] { return names.find(name); });
    if (source.node != Source::no_node &&
        graph.nodes[source.node].node->outputs()[source.index].optional)
      order.optional_outputs_are_read[source.node] = true;
    return source;
  };
  for (const auto& input : graph.inputs) {
    std::optional<Source>& count = order.input_counts.emplace_back();
    if (!input.count.empty())
      count = find(fmt::format("input \"{}\", its count", input.name), input.count);
  }
  for (const auto& output : graph.outputs)
    order.outputs.push_back(find(fmt::format("output \"{}\"", output.name), output.source));
  for (const auto& node : graph.nodes) {
    std::vector<Source>& sources = order.sources.emplace_back();
    for (const std::string& name : node.sources)
      sources.push_back(find(port_label(node, sources.size()), name));
  }

  Sorter sorter(graph, order);
  for (const Source& output : order.outputs) sorter.add_with_sources(output.node);
  order.needed = order.nodes.size();
  for (int node = 0; node < std::ssize(graph.nodes); ++node) sorter.add_with_sources(node);
  return order;
}

}  // namespace roikit::graph
