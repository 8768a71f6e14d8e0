// Graphs, in C.
#include "src/c_api/call.hpp"

using namespace roikit;         // NOLINT(google-build-using-namespace)
using namespace roikit::c_api;  // NOLINT(google-build-using-namespace)

struct roikit_graph {
  CompiledGraph graph;
};

namespace {

template <class Read>
roikit_status compile(const roikit_graph_options* options, roikit_graph** graph, Read read) {
  return guarded([&] {
    roikit_graph*& result = given(graph, "graph");
    GraphOptions own;
    if (options != nullptr) {
      own = {options_from(checked(options, "options").nodes),
             from_c<Device>(options->accelerator, "options.accelerator").value_or(Device::cpu),
             options->time_with == nullptr ? nullptr : &options->time_with->context};
    }
    result = new roikit_graph{read().compile(own)};
  });
}

host::Target target_of(const roikit_graph* graph) {
  return host::Target(given(graph, "graph").graph);
}

void give_port(const GraphPort& port, const Shape& shape, const char** name,
               roikit_tensor_desc* desc) {
  give_desc(desc, shape, port.format);
  if (name != nullptr) *name = port.name.c_str();
}

}  // namespace

roikit_status roikit_graph_load(const char* path, const roikit_graph_options* options,
                                roikit_graph** graph) {
  return compile(options, graph, [&] { return Graph::load(&given(path, "path")); });
}

roikit_status roikit_graph_parse(const char* json, const char* folder,
                                 const roikit_graph_options* options, roikit_graph** graph) {
  return compile(options, graph, [&] {
    return Graph::parse(&given(json, "json"), folder == nullptr ? "" : folder);
  });
}

size_t roikit_graph_input_count(const roikit_graph* graph) {
  return graph == nullptr ? 0 : graph->graph.inputs().size();
}
size_t roikit_graph_output_count(const roikit_graph* graph) {
  return graph == nullptr ? 0 : graph->graph.outputs().size();
}

roikit_status roikit_graph_input(const roikit_graph* graph, size_t port, const char** name,
                                 roikit_tensor_desc* desc) {
  return guarded([&] {
    const std::vector<GraphPort>& ports = given(graph, "graph").graph.inputs();
    check_index("port", port, ports.size());
    give_port(ports[port], ports[port].shape, name, desc);
  });
}

roikit_status roikit_graph_output(const roikit_graph* graph, const roikit_call* call, size_t port,
                                  const char** name, roikit_tensor_desc* desc) {
  return guarded([&] {
    const std::vector<GraphPort>& ports = given(graph, "graph").graph.outputs();
    check_index("port", port, ports.size());
    if (call == nullptr) return give_port(ports[port], ports[port].shape, name, desc);
    give_port(ports[port], output_desc(target_of(graph), call, port).shape, name, desc);
  });
}

roikit_status roikit_graph_scratch(const roikit_graph* graph, roikit_context* context,
                                   const roikit_call* call, size_t* bytes, size_t* host_bytes) {
  return guarded([&] {
    const CompiledGraph::Scratch needed = scratch(target_of(graph), call, context);
    given(bytes, "bytes") = needed.bytes;
    if (host_bytes != nullptr) *host_bytes = needed.host_bytes;
  });
}

roikit_status roikit_graph_execute(const roikit_graph* graph, roikit_context* context,
                                   const roikit_call* call) {
  return guarded([&] { execute(target_of(graph), call, context); });
}

void roikit_graph_destroy(roikit_graph* graph) { delete graph; }
