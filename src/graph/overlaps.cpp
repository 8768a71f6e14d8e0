// The tensors are sorted by address, since a graph may have too many to compare in pairs.
#include "src/graph/overlaps.hpp"

#include "base/fail.hpp"

namespace roikit::graph {
namespace {

struct Extent {
  std::uintptr_t first, end;
  const GraphPort* port;
  bool is_output;
};

}  // namespace

void refuse_overlaps(const CompiledGraph::State& program, Views inputs, Views outputs,
                     std::pmr::memory_resource& pool) {
  std::pmr::vector<Extent> all(&pool);
  all.reserve(inputs.size() + outputs.size());
  const auto add = [&](const std::vector<GraphPort>& ports, Views views, bool are_outputs) {
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (views[i].shape().elements() == 0) continue;
      const auto first = reinterpret_cast<std::uintptr_t>(views[i].data());
      const bool is_handle = ports[i].format.device == Device::opencl;
      all.push_back(
          {first, first + (is_handle ? 1 : views[i].desc().bytes()), &ports[i], are_outputs});
    }
  };
  add(program.inputs, inputs, false);
  add(program.outputs, outputs, true);
  std::ranges::sort(all, {}, [](const Extent& one) {
    return std::tuple(one.port->format.device, one.first, one.is_output, one.port);
  });

  // Of the tensors so far, the one that ends last, and the same among the outputs.
  const Extent *longest = nullptr, *longest_output = nullptr;
  for (const Extent& one : all) {
    const auto reaches_it = [&](const Extent* other) {
      return other != nullptr && other->port->format.device == one.port->format.device &&
             other->end > one.first;
    };
    if (const Extent* other = one.is_output ? longest : longest_output; reaches_it(other)) {
      fail("output \"{}\" overlaps \"{}\"; they must be apart",
           (one.is_output ? &one : other)->port->name, (one.is_output ? other : &one)->port->name);
    }
    if (!reaches_it(longest) || one.end > longest->end) longest = &one;
    if (one.is_output) longest_output = &one;
  }
}

}  // namespace roikit::graph
