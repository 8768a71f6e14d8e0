#include "src/graph/model.hpp"

#include <fmt/format.h>

#include <set>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "runtime/operator.hpp"
#include "src/graph/staging.hpp"

namespace roikit::graph {
namespace {

using Parts = Graph::State;

template <class T>
bool holds(const std::vector<T>& list, const T& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

Options joined(const Options& own, const Options& all) {
  return {own.layout ? own.layout : all.layout,
          own.out_layout || own.layout ? own.out_layout : all.out_layout,
          own.precision ? own.precision : all.precision, own.device ? own.device : all.device,
          std::min(own.max_isa, all.max_isa)};
}

class Resolver {
 public:
  Resolver(const Parts& graph, const GraphOptions& options)
      : graph_(graph), options_(options), first_value_(graph.nodes.size(), -1) {}

  Model resolve() {
    if (graph_.outputs.empty()) fail("the graph has no outputs; it must have at least one");
    find_accelerator();
    add_sources();
    // Every node is checked, but only those that an output needs are kept.
    for (const Parts::Output& output : graph_.outputs) {
      const std::string where = fmt::format("output \"{}\"", output.name);
      const Source source = within(where, [&] { return find(output.source); });
      if (source.node >= 0) visit(source.node);
      model_.outputs.push_back(value_of(source));
    }
    const std::size_t needed = model_.uses.size();
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) visit(node);
    model_.uses.resize(needed);
    return std::move(model_);
  }

 private:
  struct Source {
    int node;   // -1 for an input or a constant
    int index;  // the node's port, or the value
  };

  void find_accelerator() {
    std::string first;
    const auto note = [&](std::optional<Device> device, const std::string& what) {
      if (device.value_or(Device::cpu) == Device::cpu) return;
      if (!first.empty() && device != model_.accelerator) {
        fail("{} is on {} and {} on {}; a graph can use one kind of GPU", first,
             name(model_.accelerator), what, name(*device));
      }
      if (const std::string why = why_unusable(*device); !why.empty()) {
        fail_as(ErrorKind::unsupported, "{} is on device {}, which cannot be used: {}", what,
                name(*device), why);
      }
      model_.accelerator = *device;
      first = what;
    };
    for (const auto& input : graph_.inputs)
      note(input.rule.device, fmt::format("input \"{}\"", input.name));
    for (const auto& output : graph_.outputs)
      note(output.rule.device, fmt::format("output \"{}\"", output.name));
    for (const auto& node : graph_.nodes)
      note(joined(node.options, options_.nodes).device, fmt::format("node \"{}\"", node.name));
    note(options_.accelerator, "the option accelerator");
  }

  void add_sources() {
    for (const Parts::Input& input : graph_.inputs) {
      sources_[input.name] = {-1, static_cast<int>(model_.values.size())};
      const std::vector<DataType> halves = input.rule.type
                                               ? std::vector{*input.rule.type}
                                               : std::vector{DataType::bf16, DataType::f16};
      model_.values.push_back(
          {input.name, input.shape, input.rule.type.value_or(DataType::f32), halves, input.sample});
      if (input.sample && is_real(input.sample->type()) != is_real(model_.values.back().type)) {
        fail("input \"{}\" has type {}; its sample has {}", input.name,
             name(model_.values.back().type), name(input.sample->type()));
      }
    }
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      const Parts::Input& input = graph_.inputs[i];
      if (input.count.empty()) continue;
      within(fmt::format("input \"{}\", its count", input.name), [&] {
        const Value& count = model_.values[model_.values[i].count = find(input.count).index];
        if (count.type != DataType::i64 || count.shape.elements() != 1) {
          fail("\"{}\" is {} {}; must be one i64", count.name, name(count.type),
               to_string(count.shape));
        }
      });
    }
    for (const Parts::Constant& constant : graph_.constants) {
      sources_[constant.name] = {-1, static_cast<int>(model_.values.size())};
      model_.values.push_back({constant.name,
                               constant.value.shape(),
                               constant.value.type(),
                               {constant.value.type()},
                               constant.value,
                               true});
    }
    for (int node = 0; node < std::ssize(graph_.nodes); ++node)
      sources_[graph_.nodes[node].name] = {node, 0};
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      const std::vector<Port>& ports = graph_.nodes[node].node->outputs();
      if (ports.empty())
        fail("node \"{}\" has no outputs; it must have at least one", graph_.nodes[node].name);
      for (int port = 0; port < std::ssize(ports); ++port)
        sources_.insert({graph_.nodes[node].name + "." + ports[port].name, {node, port}});
    }
  }

  Source find(const std::string& source) const {
    if (const auto found = sources_.find(source); found != sources_.end()) return found->second;
    std::vector<std::string_view> names;
    for (const auto& entry : sources_) names.push_back(entry.first);
    if (names.empty())
      fail("unknown source \"{}\"; the graph has no inputs, constants or nodes", source);
    return sources_.at(std::string(names[find_name("source", source, names)]));
  }
  int value_of(Source source) const {
    return source.node < 0 ? source.index : first_value_[source.node] + source.index;
  }

  std::string port_name(int node, std::size_t port) const {
    const Parts::NodeUse& part = graph_.nodes[node];
    const std::vector<Port>& ports = part.node->inputs();
    return fmt::format("node \"{}\", port {}", part.name,
                       port < ports.size() ? ports[port].name : std::to_string(port));
  }

  // Depth first, on a stack of its own, since a file may hold a chain of any length.
  void visit(int root) {
    if (first_value_[root] >= 0) return;
    constexpr int open = -2;
    std::vector<std::pair<int, std::size_t>> path{{root, 0}};
    first_value_[root] = open;
    while (!path.empty()) {
      const int node = path.back().first;
      const std::size_t port = path.back().second++;
      const Parts::NodeUse& part = graph_.nodes[node];
      if (port == part.sources.size()) {
        add_use(node);
        path.pop_back();
        continue;
      }
      const int source =
          within(port_name(node, port), [&] { return find(part.sources[port]); }).node;
      if (source < 0 || first_value_[source] >= 0) continue;
      if (first_value_[source] == open) {
        fail("{}: its source \"{}\" depends on this node; a graph may have no cycle",
             port_name(node, port), part.sources[port]);
      }
      first_value_[source] = open;
      path.emplace_back(source, 0);
    }
  }

  void add_use(int index) {
    const Parts::NodeUse& part = graph_.nodes[index];
    const Node& node = *part.node;
    Use use{part.name, part.node};
    std::vector<TensorView> views;
    for (std::size_t port = 0; port < part.sources.size(); ++port) {
      int read = value_of(find(part.sources[port]));
      if (!node.inputs().empty())
        read = within(port_name(index, port), [&] { return suited(read, node.input(port).role); });
      read_.insert(read);
      Value& value = model_.values[use.reads.emplace_back(read)];
      views.emplace_back(nullptr, TensorDesc{value.shape, value.type});
      if (node.inputs().empty() || node.input(port).role != PortRole::sizes) continue;
      if (!value.data) {
        fail("{}: \"{}\" sets a shape; it must be a constant, or an input with a sample",
             port_name(index, port), value.name);
      }
      value.sets_a_shape = true;
      views.back() = {value.data->data(), views.back().desc()};
    }
    within(fmt::format("node \"{}\"", part.name), [&] {
      const bool widens = widen_mixed_reals(node, views);
      const std::vector<Shape> shapes = node.output_shapes(views);
      add_counts(use);
      const bool constant =
          !use.reads.empty() && std::all_of(use.reads.begin(), use.reads.end(),
                                            [&](int v) { return model_.values[v].constant; });
      const Options options = joined(part.options, options_.nodes);
      std::vector<DataType> halves = list_descriptors(use, views, options, constant);
      if (widens) {
        halves = common_halves(use, [](PortRole role) { return role == PortRole::any; });
        for (const DataType half : halves) add_descriptors_in(half, use, views, options, constant);
      }
      const auto in_f32 = std::find_if(use.descs.begin(), use.descs.end(),
                                       [](auto& desc) { return desc.precision == DataType::f32; });
      const PrimitiveDesc& typical = in_f32 != use.descs.end() ? *in_f32 : use.descs.front();
      first_value_[index] = static_cast<int>(model_.values.size());
      for (std::size_t i = 0; i < shapes.size(); ++i) {
        const Port& port = node.outputs()[i];
        use.writes.push_back(static_cast<int>(model_.values.size()));
        model_.values.push_back(
            {shapes.size() == 1 ? part.name : part.name + "." + port.name, shapes[i],
             typical.outputs[i].type,
             takes_precision(port.role) || widens ? halves : std::vector{typical.outputs[i].type}});
        if (port.counted_by >= 0)
          model_.values.back().count = first_value_[index] + port.counted_by;
      }
      constant ? fold(use, typical) : model_.uses.push_back(std::move(use));
    });
  }

  // Users write boxes as integers, and find class ids in a column of reals. A constant is converted
  // for the port that reads it. So is an input's sample, if that alone gave the input its type.
  int suited(int index, PortRole role) {
    const Value value = model_.values[index];
    const bool wants_whole = role == PortRole::integers || role == PortRole::sizes;
    const bool wants_real =
        role == PortRole::boxes || role == PortRole::reals || role == PortRole::settings;
    if (!(is_real(value.type) ? wants_whole : wants_real) || !value.data) return index;
    if (!value.constant && (index >= std::ssize(graph_.inputs) || read_.contains(index)))
      return index;
    const DataType type = wants_whole ? DataType::i64 : DataType::f32;
    if (value.constant) {
      index = static_cast<int>(model_.values.size());
      model_.values.push_back(value);
    }
    Value& own = model_.values[index];
    own.data = retyped(*value.data, type, fmt::format("\"{}\"", value.name));
    own.type = type;
    own.halves = {type};
    return index;
  }

  // Ports of any type must agree on one. Where their precisions differ, f32 holds them all.
  static bool widen_mixed_reals(const Node& node, std::vector<TensorView>& views) {
    bool mixed = false;
    for (std::size_t port = 0; port < views.size(); ++port) {
      if (node.inputs().empty() || node.input(port).role != PortRole::any ||
          !is_real(views[port].type()))
        return false;
      mixed = mixed || views[port].type() != views[0].type();
    }
    if (!mixed) return false;
    for (TensorView& view : views) view = {nullptr, TensorDesc{view.shape()}};
    return true;
  }

  void add_descriptors_in(DataType type, Use& use, Views views, const Options& options,
                          bool constant) const {
    std::vector<TensorView> narrow;
    for (const TensorView& view : views)
      narrow.emplace_back(nullptr, TensorDesc{view.shape(), type});
    Use other = use;
    list_descriptors(other, narrow, options, constant);
    use.descs.insert(use.descs.end(), other.descs.begin(), other.descs.end());
  }

  // The 16-bit precisions that lose nothing of what the ports of some roles read.
  template <class Counts>
  std::vector<DataType> common_halves(const Use& use, Counts counts) const {
    std::vector<DataType> halves{DataType::bf16, DataType::f16};
    bool any = false;
    for (std::size_t port = 0; port < use.counts.size(); ++port) {
      if (!counts(use.node->input(port).role)) continue;
      any = true;
      std::erase_if(halves, [&](DataType type) {
        return !holds(model_.values[use.reads[port]].halves, type);
      });
    }
    return any ? halves : std::vector<DataType>();
  }

  // A host's node need not heed the options, and no node need have every device.
  std::vector<PrimitiveDesc> on_devices(const Node& node, Descs inputs, Options options) const {
    std::vector<Device> devices{options.device.value_or(Device::cpu)};
    if (!options.device && model_.accelerator != Device::cpu)
      devices.insert(devices.begin(), model_.accelerator);
    std::vector<PrimitiveDesc> all;
    for (const Device device : devices) {
      options.device = device;
      try {
        for (PrimitiveDesc& desc : node.descriptors(inputs, options)) {
          if (desc.device == device) all.push_back(std::move(desc));
        }
      } catch (const Error& error) {
        const bool is_last_hope = all.empty() && device == devices.back();
        if (error.kind() != ErrorKind::unsupported || is_last_hope) throw;
      }
    }
    if (all.empty())
      fail_as(ErrorKind::unsupported, "it has no descriptor on device {}", name(devices.front()));
    return all;
  }

  void add_counts(Use& use) const {
    const std::size_t ports = use.reads.size();
    for (std::size_t port = 0; port < ports; ++port) {
      const int count = model_.values[use.reads[port]].count;
      const bool reads_count = count >= 0 && use.node->input(port).role == PortRole::boxes;
      use.counts.push_back(reads_count ? static_cast<int>(use.reads.size()) : -1);
      if (reads_count) use.reads.push_back(count);
    }
  }

  // Returns the 16-bit precisions that the node may work in without losing what its inputs hold.
  std::vector<DataType> list_descriptors(Use& use, Views views, Options options,
                                         bool constant) const {
    std::vector<DataType> halves = common_halves(use, takes_precision);
    if (options.precision) halves = {*options.precision};
    if (constant) options.device = Device::cpu;
    std::vector<TensorDesc> descs;
    for (const TensorView& view : views) descs.push_back(view.desc());
    use.descs = on_devices(*use.node, descs, options);
    // Shapes are only typical, so the reference is no choice where vector code takes its formats.
    const std::vector<PrimitiveDesc> all = use.descs;
    std::erase_if(use.descs, [&](const PrimitiveDesc& desc) {
      return is_reference(desc) && std::any_of(all.begin(), all.end(), [&](const auto& other) {
               return !is_reference(other) && other.inputs == desc.inputs &&
                      other.outputs == desc.outputs;
             });
    });
    const auto loses = [&](const PrimitiveDesc& desc) {
      return desc.precision != DataType::f32 && !holds(halves, desc.precision);
    };
    if (!std::all_of(use.descs.begin(), use.descs.end(), loses)) std::erase_if(use.descs, loses);
    return halves;
  }

  void fold(const Use& use, const PrimitiveDesc& desc) {
    Context context = Context::with_threads(1);
    Rehearsal rehearsal(model_, use, desc, context);
    rehearsal.run();
    for (std::size_t i = 0; i < use.writes.size(); ++i) {
      Value& value = model_.values[use.writes[i]];
      value.data = converted(rehearsal.outputs[i], value.type, Layout::ncsp);
      value.constant = true;
    }
    model_.folded.push_back(use.name);
  }

  const Parts& graph_;
  const GraphOptions& options_;
  Model model_;
  std::map<std::string, Source> sources_;
  std::set<int> read_;            // the values that a node reads
  std::vector<int> first_value_;  // of each node's outputs; negative until it is added
};

}  // namespace

Model resolve(const Parts& graph, const GraphOptions& options) {
  return Resolver(graph, options).resolve();
}

PortDesc format_read(const Use& use, const PrimitiveDesc& desc, std::size_t index) {
  return index < use.counts.size() ? desc.inputs[index]
                                   : PortDesc{DataType::i64, Layout::ncsp, desc.device};
}

Rehearsal::Rehearsal(const Model& model, const Use& use, const PrimitiveDesc& desc,
                     Context& context)
    : primitive(use.node->create(desc)),
      where(desc.device == Device::cpu ? context.host() : context) {
  for (std::size_t i = 0; i < use.reads.size(); ++i) {
    inputs.push_back(
        staged(model.values[use.reads[i]].data.value(), format_read(use, desc, i), context));
  }
  for (std::size_t i = 0; i < use.counts.size(); ++i) {
    input_views.push_back(
        inputs[i].counted(use.counts[i] < 0 ? nullptr : inputs[use.counts[i]].data<int64_t>()));
  }
  for (std::size_t i = 0; i < use.writes.size(); ++i) {
    output_views.push_back(outputs.emplace_back(
        allocated(primitive.output_desc(i, input_views).shape, desc.outputs[i], context)));
  }
}

}  // namespace roikit::graph
