#include "src/graph/model.hpp"

#include <set>

#include "base/fail.hpp"
#include "runtime/operator.hpp"
#include "src/graph/boxes.hpp"
#include "src/graph/order.hpp"
#include "src/graph/staged_call.hpp"
#include "src/graph/staging.hpp"

namespace roikit::graph {
namespace {

using Parts = Graph::State;

Options joined(const Options& own, const Options& all) {
  return {
      .layout = own.layout ? own.layout : all.layout,
      .out_layout = own.out_layout || own.layout ? own.out_layout : all.out_layout,
      .precision = own.precision ? own.precision : all.precision,
      .device = own.device ? own.device : all.device,
      .max_isa = jit::is_within(own.max_isa, all.max_isa) ? own.max_isa : all.max_isa,
      .out_precision = own.out_precision || own.precision ? own.out_precision : all.out_precision};
}

Device find_accelerator(const Parts& graph, const GraphOptions& options) {
  Device accelerator = Device::cpu;
  std::string first;
  const auto note = [&](std::optional<Device> device, const std::string& what) {
    if (device.value_or(Device::cpu) == Device::cpu) return;
    if (!first.empty() && device != accelerator) {
      fail("{} is on {} and {} on {}; a graph can use one kind of GPU", first, name(accelerator),
           what, name(*device));
    }
    if (const std::string why = why_unusable(*device); !why.empty()) {
      fail_as(ErrorKind::unsupported, "{} is on device {}, which cannot be used: {}", what,
              name(*device), why);
    }
    accelerator = *device;
    first = what;
  };
  for (const auto& input : graph.inputs)
    note(input.rule.device, fmt::format("input \"{}\"", input.name));
  for (const auto& output : graph.outputs)
    note(output.rule.device, fmt::format("output \"{}\"", output.name));
  for (const auto& node : graph.nodes)
    note(joined(node.options, options.nodes).device, fmt::format("node \"{}\"", node.name));
  note(options.accelerator, "the option accelerator");
  return accelerator;
}

// A host's node need not heed the options, and no node need have every device.
std::vector<PrimitiveDesc> on_devices(const Node& node, Descs inputs, Options options,
                                      Device accelerator) {
  std::vector<Device> devices{options.device.value_or(Device::cpu)};
  if (!options.device && accelerator != Device::cpu) devices.insert(devices.begin(), accelerator);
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

// Shapes are only typical, so the reference is no choice where vector code takes its formats.
std::vector<PrimitiveDesc> without_needless_references(const std::vector<PrimitiveDesc>& all) {
  std::vector<PrimitiveDesc> needed = all;
  std::erase_if(needed, [&](const PrimitiveDesc& desc) {
    return is_reference(desc) && std::ranges::any_of(all, [&](const PrimitiveDesc& other) {
             return !is_reference(other) && other.inputs == desc.inputs &&
                    other.outputs == desc.outputs;
           });
  });
  return needed;
}

Count::Kind kind_of_count(const Value& rows, const Value& count) {
  const bool per_image = rows.shape.rank() >= 2 && count.shape == Shape{rows.shape[0], 1};
  return per_image ? Count::Kind::per_image : Count::Kind::whole;
}

class Builder {
 public:
  Builder(const Parts& graph, const GraphOptions& options)
      : graph_(graph),
        options_(options),
        order_(order_of(graph)),
        first_value_(graph.nodes.size(), no_value) {}

  Model build() {
    model_.accelerator = find_accelerator(graph_, options_);
    add_inputs_and_constants();
    for (const int node : std::span(order_.nodes).first(order_.needed)) add_node(node);
    const std::size_t needed = model_.nodes.size();
    for (const int node : std::span(order_.nodes).subspan(order_.needed)) add_node(node);
    model_.nodes.resize(needed);
    add_outputs();
    return std::move(model_);
  }

 private:
  int value_of(Source source) const {
    return source.node == Source::no_node ? source.index : first_value_[source.node] + source.index;
  }

  int add_value(Value value) {
    model_.values.push_back(std::move(value));
    return static_cast<int>(model_.values.size()) - 1;
  }

  void add_inputs_and_constants() {
    for (const Parts::Input& input : graph_.inputs) {
      const DataType type = input.rule.type.value_or(DataType::f32);
      if (input.sample && is_real(input.sample->type()) != is_real(type))
        fail("input \"{}\" has type {}; its sample has {}", input.name, name(type),
             name(input.sample->type()));
      add_value({.name = input.name, .shape = input.shape, .type = type, .data = input.sample});
    }
    for (const Parts::Constant& constant : graph_.constants) {
      const Tensor& data = constant.value;
      add_value({.name = constant.name,
                 .shape = data.shape(),
                 .type = data.type(),
                 .data = data,
                 .constant = true});
    }
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (const std::optional<Source>& count = order_.input_counts[i])
        within(fmt::format("input \"{}\", its count", graph_.inputs[i].name),
               [&] { set_count(model_.values[i], *count); });
    }
  }

  void set_count(Value& input, Source source) {
    if (source.node != Source::no_node || source.index >= std::ssize(graph_.inputs))
      fail("it must be an input too");
    const Value& count = model_.values[source.index];
    if (!is_index(count.type) ||
        (kind_of_count(input, count) == Count::Kind::whole && count.shape.elements() != 1)) {
      fail("\"{}\" is {} {}; must be one i64 or i32, or [N, 1] of them for N images", count.name,
           name(count.type), to_string(count.shape));
    }
    input.count = source.index;
    input.has_filler = true;
  }

  void add_node(int index) {
    const Parts::NamedNode& part = graph_.nodes[index];
    std::vector<int> sources;
    for (const Source& source : order_.sources[index]) sources.push_back(value_of(source));
    ModelNode node{.name = part.name,
                   .node = reader_for(model_, part.node, sources),
                   .options = joined(part.options, options_.nodes)};
    node.options.optional_outputs = order_.optional_outputs_are_read[index];
    for (std::size_t port = 0; port < sources.size(); ++port) {
      within(port_label(part, port), [&] {
        adapt_boxes(*node.node, port, sources);
        node.reads.push_back(read_for(node, port, sources[port]));
      });
    }
    first_value_[index] = within(fmt::format("node \"{}\"", part.name), [&] { return add(node); });
  }

  // Replaces a source by the outputs of the node that gives it the port's form, if it needs one.
  void adapt_boxes(const Node& reader, std::size_t port, std::vector<int>& sources) {
    if (reader.inputs().empty()) return;
    const std::optional<BoxRowsParams> form = adapter_for(model_, reader, port, sources);
    if (!form) return;
    const int given = sources[port];
    const auto [adapted, is_new] = adapted_.try_emplace({given, form->image_first, form->rotated});
    if (is_new) {
      ModelNode node{.name = model_.values[given].name + " as rows", .node = make_box_rows(*form)};
      node.reads.push_back(read_for(node, 0, given));
      if (!form->by_image) node.reads.push_back(read_for(node, 1, model_.values[given].images));
      adapted->second = add(node);
    }
    sources[port] = adapted->second;
    if (form->image_first) return;
    const int place = std::min<int>(reader.input(port).images_in, std::ssize(sources));
    sources.insert(sources.begin() + place, adapted->second + 1);
  }

  // For a node that has its reads. Returns the first of its outputs.
  int add(ModelNode& node) {
    const bool is_constant =
        !node.reads.empty() && std::ranges::all_of(node.reads, [&](const Read& read) {
          return model_.values[read.value].constant;
        });
    if (is_constant) node.options.device = Device::cpu;
    if (makes_an_optional_count(node)) node.options.optional_outputs = true;

    std::vector<TensorView> views = views_of(node);
    node.unifies_reals = unify_reals(*node.node, views);
    const std::vector<Shape> shapes = node.node->output_shapes(views, node.options);
    list_descriptors(node, views);
    const auto in_f32 = std::ranges::find(node.descs, DataType::f32, &PrimitiveDesc::precision);
    const PrimitiveDesc& typical = in_f32 != node.descs.end() ? *in_f32 : node.descs.front();
    const auto first = static_cast<int>(model_.values.size());
    add_writes(node, shapes, typical);
    if (is_constant) {
      fold(node, typical);
    } else {
      model_.nodes.push_back(std::move(node));
    }
    return first;
  }

  Read read_for(const ModelNode& node, std::size_t index, int given) {
    if (node.node->inputs().empty()) return {given};  // the node refuses that itself
    const Port& port = node.node->input(index);
    Read read{in_a_type_for(port, node.options, given)};
    already_read_.insert(read.value);
    Value& value = model_.values[read.value];
    if (port.role == PortRole::sizes) {
      if (!value.data)
        fail("\"{}\" sets a shape; it must be a constant, or an input with a sample", value.name);
      value.sets_a_shape = true;
    }
    if (value.count == no_value) return read;
    const Count::Kind kind = kind_of_count(value, model_.values[value.count]);
    // One of roikit's own nodes refuses a count that it cannot honour. A host's says for itself.
    const bool must_see_it =
        value.has_filler && dynamic_cast<const Operator*>(node.node.get()) != nullptr;
    if (port.takes(kind) || must_see_it) read = {read.value, value.count, kind};
    return read;
  }

  // Users write boxes as integers, and find class ids in a column of reals. A constant is converted
  // for the port that reads it. So is an input's sample, if that alone gave the input its type. f64
  // stays, unless the node is told to work where there is none.
  int in_a_type_for(const Port& port, const Options& options, int index) {
    const Value value = model_.values[index];
    const bool wants_index = port.role == PortRole::integers || port.role == PortRole::sizes;
    const bool wants_real = port.role == PortRole::boxes || port.role == PortRole::reals ||
                            port.role == PortRole::settings;
    const bool lacks_f64 = options.device.value_or(Device::cpu) != Device::cpu ||
                           options.precision.value_or(DataType::f64) != DataType::f64;
    const bool narrows = value.constant && value.type == DataType::f64 && lacks_f64;
    const bool misfits =
        wants_index ? !is_index(value.type) : wants_real && (!is_real(value.type) || narrows);
    const bool is_unread_input =
        index < std::ssize(graph_.inputs) && !already_read_.contains(index);
    if (!misfits || !value.data || !(value.constant || is_unread_input)) return index;
    if (value.constant) index = add_value(value);
    Value& own = model_.values[index];
    own.type = wants_index ? DataType::i64 : DataType::f32;
    own.data = retyped(*value.data, own.type, fmt::format("\"{}\"", value.name));
    return index;
  }

  static bool makes_an_optional_count(const ModelNode& node) {
    const std::vector<Port>& ports = node.node->outputs();
    return std::ranges::any_of(node.reads,
                               [](const Read& read) { return read.count != no_value; }) &&
           std::ranges::any_of(ports, [&](const Port& port) {
             return port.counted_by >= 0 && ports.at(port.counted_by).optional;
           });
  }

  // Only those that set a shape have data.
  std::vector<TensorView> views_of(const ModelNode& node) const {
    std::vector<TensorView> views;
    for (const Read& read : node.reads) {
      const Value& value = model_.values[read.value];
      const TensorView view(value.sets_a_shape ? value.data.value().data() : nullptr,
                            TensorDesc{value.shape, value.type});
      if (read.count == no_value) {
        views.push_back(view);
      } else {
        const Value& count = model_.values[read.count];
        views.push_back(
            with_count(view, {nullptr, TensorDesc{count.shape, count.type}}, read.count_kind));
      }
    }
    return views;
  }

  // Ports of any type must agree on one. Where their precisions differ, f32 or f64 holds them all.
  static bool unify_reals(const Node& node, std::vector<TensorView>& views) {
    const auto is_any = [](const Port& port) { return port.role == PortRole::any; };
    const auto differs = [&](const TensorView& view) { return view.type() != views[0].type(); };
    if (node.inputs().empty() || !std::ranges::all_of(node.inputs(), is_any) ||
        !std::ranges::all_of(views, is_real, &TensorView::type) ||
        std::ranges::none_of(views, differs))
      return false;
    const bool has_f64 = std::ranges::count(views, DataType::f64, &TensorView::type) > 0;
    for (TensorView& view : views) {
      const Count count = view.count();
      view = {nullptr, TensorDesc{view.shape(), has_f64 ? DataType::f64 : DataType::f32}};
      const Shape entries =
          count.kind == Count::Kind::per_image ? Shape{view.shape()[0], 1} : Shape{1};
      if (count.kind != Count::Kind::none)
        view = view.counted({nullptr, TensorDesc{entries, count.type}});
    }
    return true;
  }

  void list_descriptors(ModelNode& node, Views views) const {
    std::vector<TensorDesc> inputs;
    for (const TensorView& view : views) inputs.push_back(view.desc());
    const auto add = [&] {
      for (PrimitiveDesc& desc : without_needless_references(
               on_devices(*node.node, inputs, node.options, model_.accelerator)))
        node.descs.push_back(std::move(desc));
    };
    add();
    add_widening_descriptors(node, inputs);
    if (!node.unifies_reals) return;
    for (const DataType half : {DataType::bf16, DataType::f16}) {
      for (TensorDesc& input : inputs) input.type = half;
      add();
    }
  }

  // They give what an f32 descriptor gives of a converted input, and spare that conversion.
  static void add_widening_descriptors(ModelNode& node, Descs inputs) {
    Options options = node.options;
    const bool is_free = !options.precision && !options.out_precision &&
                         options.device.value_or(Device::cpu) == Device::cpu;
    if (!is_free || dynamic_cast<const Operator*>(node.node.get()) == nullptr ||
        node.descs.front().precision == DataType::f64)
      return;
    options.out_precision = DataType::f32;
    for (PrimitiveDesc& desc :
         without_needless_references(on_devices(*node.node, inputs, options, Device::cpu))) {
      if (out_precision_of(*node.node, desc)) node.descs.push_back(std::move(desc));
    }
  }

  void add_writes(ModelNode& node, const std::vector<Shape>& shapes, const PrimitiveDesc& typical) {
    const auto first = static_cast<int>(model_.values.size());
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const Port& port = node.node->outputs()[i];
      Value value{.name = shapes.size() == 1 ? node.name : node.name + "." + port.name,
                  .shape = shapes[i],
                  .type = typical.outputs[i].type};
      if (port.images_in >= 0 && port.images_in < std::ssize(shapes))
        value.images = first + port.images_in;
      if (port.rows_of >= 0) value.count = node.reads.at(port.rows_of).count;
      if (port.counted_by >= 0 && port.counted_by < std::ssize(shapes)) {
        value.count = first + port.counted_by;
        // An optional count is made from the inputs', and says no more than they do.
        value.has_filler = !node.node->outputs()[port.counted_by].optional ||
                           std::ranges::any_of(node.reads, [&](const Read& read) {
                             return model_.values[read.value].has_filler;
                           });
      }
      node.writes.push_back(add_value(std::move(value)));
    }
  }

  void fold(const ModelNode& node, const PrimitiveDesc& desc) {
    Context context = Context::with_threads(1);
    StagedCall call(model_, node, desc, context);
    call.run();
    for (std::size_t i = 0; i < node.writes.size(); ++i) {
      Value& value = model_.values[node.writes[i]];
      value.data = converted(call.output(i), value.type, Layout::ncsp);
      value.constant = true;
    }
    model_.folded.push_back(node.name);
  }

  void add_outputs() {
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i)
      model_.outputs.push_back(
          {graph_.outputs[i].name, value_of(order_.outputs[i]), graph_.outputs[i].rule});
    if (!options_.adds_counts) return;
    std::set<int> present;
    for (const ModelOutput& output : model_.outputs) present.insert(output.value);
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Value& value = model_.values[model_.outputs[i].value];
      if (!value.has_filler || !present.insert(value.count).second) continue;
      model_.outputs.push_back(
          {.name = model_.values[value.count].name, .value = value.count, .is_added = true});
    }
  }

  const Parts& graph_;
  const GraphOptions& options_;
  const Order order_;
  Model model_;
  std::set<int> already_read_;
  // Boxes in a form, by their value and the form's `image_first` and `rotated`.
  std::map<std::tuple<int, bool, bool>, int> adapted_;
  std::vector<int> first_value_;  // of each node's outputs, once it is added
};

}  // namespace

Model model_of(const Parts& graph, const GraphOptions& options) {
  if (graph.outputs.empty()) fail("the graph has no outputs; it must have at least one");
  Model model = Builder(graph, options).build();
  settle_precisions(model, graph);
  return model;
}

PortDesc format_of_count(const Model& model, const Read& read, const PrimitiveDesc& desc) {
  return {model.values[read.count].type, Layout::ncsp, desc.device};
}

std::vector<Need> needs_of(const Model& model, const ModelNode& node, const PrimitiveDesc& desc) {
  std::vector<Need> needs;
  for (std::size_t port = 0; port < node.reads.size(); ++port) {
    const Read& read = node.reads[port];
    needs.push_back({read.value, desc.inputs[port]});
    if (read.count != no_value) needs.push_back({read.count, format_of_count(model, read, desc)});
  }
  return needs;
}

TensorView with_count(const TensorView& view, const TensorView& count, Count::Kind kind) {
  if (kind == Count::Kind::whole && count.shape().elements() == 1)
    return view.counted({count.data(), TensorDesc{{1}, count.type()}});
  return view.counted(count);
}

}  // namespace roikit::graph
