// roikit explain
#include <fmt/format.h>

#include "cli/commands.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/cases/trial.hpp"
#include "src/graph/program.hpp"

namespace roikit::cli {
namespace {

std::string describe(const PortDesc& format) {
  return fmt::format("{} {} {}", name(format.device), name(format.type), name(format.layout));
}

std::string describe(const GraphStep& step) {
  const PrimitiveDesc& desc = step.desc;
  if (step.kind == GraphStep::Kind::node) return cases::describe(desc);
  return fmt::format("{} {} > {}", desc.implementation, describe(desc.inputs[0]),
                     describe(desc.outputs[0]));
}

void print_text(const CompiledGraph& graph, bool timed) {
  const auto print_ports = [](const char* side, const std::vector<GraphPort>& ports) {
    for (const GraphPort& port : ports) {
      if (!port.is_added)
        fmt::print("{:<8}{:<20} {} {}\n", side, port.name, describe(port.format),
                   to_string(port.shape));
    }
  };
  print_ports("input", graph.inputs());
  for (const std::string& folded : graph.folded()) fmt::print("{:<8}{}\n", "folded", folded);
  for (const GraphStep& step : graph.steps()) {
    fmt::print("{:<8}{:<20} {:<20} {:<46}{:>10.4f} ms\n", "step", step.name, step.op,
               describe(step), step.desc.cost / 1e3);
  }
  print_ports("output", graph.outputs());
  fmt::print("{} cost: {:.4f} ms\n", timed ? "Timed" : "Estimated", graph.cost() / 1e3);
}

// A string of the DOT language, in which a name stays text.
std::string dot_string(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter == '\n' ? "\\n" : letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return out + '"';
}

void print_graphviz(const CompiledGraph& graph) {
  fmt::print("digraph {{\n  node [shape=box];\n");
  const CompiledGraph::State& program = state_of(graph);
  std::map<int, std::string> makers;  // of each buffer
  int count = 0;
  const auto add = [&](const std::string& label, const char* style) {
    fmt::print("  n{} [label={}{}];\n", count, dot_string(label), style);
    return fmt::format("n{}", count++);
  };
  const auto edge = [&](int buffer, const std::string& to) {
    const std::string& name = program.buffers[buffer].name;
    const std::size_t colon = name.rfind(':');
    if (!makers.contains(buffer)) makers[buffer] = add(name.substr(0, colon), ", shape=note");
    fmt::print("  {} -> {} [label={}];\n", makers[buffer], to, dot_string(name.substr(colon + 1)));
  };
  const auto add_port = [&](const GraphPort& port) {
    return add(port.name + "\n" + to_string(port.shape), ", shape=ellipse");
  };
  for (int i = 0; i < std::ssize(graph.inputs()); ++i) makers[i] = add_port(graph.inputs()[i]);
  for (std::size_t i = 0; i < graph.steps().size(); ++i) {
    const GraphStep& step = graph.steps()[i];
    const bool is_node = step.kind == GraphStep::Kind::node;
    const std::string id =
        add(fmt::format("{}\n{}\n{:.4f} ms", is_node ? step.name + ": " + step.op : step.op,
                        step.desc.implementation, step.desc.cost / 1e3),
            is_node ? "" : ", style=dashed");
    for (const graph::Operand& operand : program.instructions[i].reads) {
      edge(operand.buffer, id);
      if (operand.count != graph::no_buffer) edge(operand.count, id);
    }
    for (const int buffer : program.instructions[i].writes) makers[buffer] = id;
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    if (!graph.outputs()[i].is_added) edge(program.output_buffers[i], add_port(graph.outputs()[i]));
  }
  fmt::print("}}\n");
}

}  // namespace

int explain(const Request& request) {
  const cases::GraphTrial trial(cases::load_graph(request.paths.front()), request.options,
                                request.threads, request.timed);
  if (request.graphviz) {
    print_graphviz(trial.graph());
  } else {
    print_text(trial.graph(), request.timed);
  }
  return success;
}

}  // namespace roikit::cli
