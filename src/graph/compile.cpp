// Turns a graph into stages, has one choice made for each, and writes the program.
#include <fmt/format.h>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "jit/float_mode.hpp"
#include "runtime/operator.hpp"
#include "src/graph/choose.hpp"
#include "src/graph/costs.hpp"
#include "src/graph/program.hpp"
#include "src/graph/slots.hpp"
#include "src/graph/staging.hpp"

namespace roikit {
namespace graph {
namespace {

using Home = Buffer::Home;

// The formats that a rule leaves open, with the plainest first.
std::vector<PortDesc> formats_within(const PortRule& rule, const Value& value, Device accelerator,
                                     bool is_input) {
  const bool is_map = is_feature_map(value.shape) && is_real(value.type);
  if (!is_map && rule.layout.value_or(Layout::ncsp) != Layout::ncsp) {
    fail(
        "its layout is {}, and it is {} {}; only a feature map, [N, C, H, W] of real numbers, may "
        "have a layout other than ncsp",
        name(*rule.layout), name(value.type), to_string(value.shape));
  }
  if (!is_input && rule.type && !is_real(*rule.type) && *rule.type != value.type)
    fail("its type is {}; the tensor holds {}", name(*rule.type), name(value.type));
  if (rule.layout == Layout::rgba &&
      (rule.device != Device::opencl || rule.type == DataType::bf16)) {
    fail("its layout is rgba; it must then be on device opencl, in f32 or f16");
  }
  const bool on_host = is_input && value.sets_a_shape;
  if (on_host && rule.device.value_or(Device::cpu) != Device::cpu)
    fail("it is on {}; it sets a shape, so must be on the cpu", name(*rule.device));

  std::vector<Layout> layouts{rule.layout.value_or(Layout::ncsp)};
  if (!rule.layout && is_map) layouts.assign(all_layouts.begin(), all_layouts.end());
  std::vector<DataType> types{value.type};
  if (is_real(value.type) && rule.type && is_real(*rule.type)) types = {*rule.type};
  if (!rule.type && is_real(value.type))
    types.insert(types.end(), value.exact_in.begin(), value.exact_in.end());
  std::vector<Device> devices{rule.device.value_or(Device::cpu)};
  if (!rule.device && !on_host && accelerator != Device::cpu) devices.push_back(accelerator);
  std::vector<PortDesc> formats;
  for (const Device device : devices) {
    for (const DataType type : types) {
      for (const Layout layout : layouts) formats.push_back({type, layout, device});
    }
  }
  return formats;
}

// Whether a kernel's `check_values` may look at a port's values.
bool is_checked(const Node& node, std::size_t port) {
  const PortRole role = node.input(port).role;
  const bool is_own = dynamic_cast<const Operator*>(&node) != nullptr;
  return role != PortRole::features &&
         !(is_own && (role == PortRole::reals || role == PortRole::any));
}

class Compiler {
 public:
  Compiler(const Graph::State& graph, const GraphOptions& options)
      : graph_(graph),
        model_(model_of(graph, options)),
        costs_(model_, options),
        outputs_of_(model_.values.size()),
        origins_(model_.values.size()) {}

  CompiledGraph::State compile() {
    list_stages();
    const std::vector<int> choices =
        choose(stages_, static_cast<int>(model_.values.size()),
               [&](int value, auto& from, auto& to) { return costs_.move(value, from, to).cost; });
    const auto chosen = [&](int stage) -> const Stage::Choice& {
      return stages_[stage].choices[choices[stage]];
    };
    for (int i = 0; i < std::ssize(graph_.inputs); ++i)
      add_input(i, chosen(input_stages_[i]).writes[0]);
    for (std::size_t i = 0; i < model_.nodes.size(); ++i)
      add_node(model_.nodes[i], model_.nodes[i].descs[choices[node_stages_[i]]]);
    for (int i = 0; i < std::ssize(model_.outputs); ++i)
      add_output(i, chosen(output_stages_[i]).reads[0]);
    program_.folded = model_.folded;
    for (const Buffer& buffer : program_.buffers)
      program_.device = std::max(program_.device, buffer.format.device);
    assign_slots(program_, bytes_);
    return std::move(program_);
  }

 private:
  // An input comes just before its first reader, and an output just after its writer, so that few
  // tensors are undecided at any time.
  void list_stages() {
    input_stages_.assign(graph_.inputs.size(), -1);
    output_stages_.assign(model_.outputs.size(), -1);
    for (int i = 0; i < std::ssize(model_.outputs); ++i)
      outputs_of_[model_.outputs[i].value].push_back(i);
    for (const ModelNode& node : model_.nodes) {
      list_node(node);
      for (const int value : node.writes) {
        for (const int output : outputs_of_[value]) list_output(output);
      }
    }
    for (int value = 0; value < std::ssize(graph_.inputs); ++value) list_input(value);
    for (std::size_t i = 0; i < model_.outputs.size(); ++i) list_output(i);
  }

  void list_node(const ModelNode& node) {
    Stage stage{.writes = node.writes};
    for (const Need& need : needs_of(model_, node, node.descs.front())) {
      list_input(need.value);
      stage.reads.push_back(need.value);
    }
    for (const PrimitiveDesc& desc : node.descs) {
      Stage::Choice& choice =
          stage.choices.emplace_back(Stage::Choice{.cost = desc.cost, .writes = desc.outputs});
      for (const Need& need : needs_of(model_, node, desc)) choice.reads.push_back(need.format);
    }
    node_stages_.push_back(static_cast<int>(stages_.size()));
    stages_.push_back(std::move(stage));
  }

  void list_input(int value) {
    if (value >= std::ssize(graph_.inputs) || input_stages_[value] >= 0) return;
    input_stages_[value] = static_cast<int>(stages_.size());
    Stage& stage = stages_.emplace_back(Stage{{}, {value}});
    within(fmt::format("input \"{}\"", graph_.inputs[value].name), [&] {
      for (const PortDesc& format : formats_within(graph_.inputs[value].rule, model_.values[value],
                                                   model_.accelerator, true))
        stage.choices.push_back({0, {}, {format}});
    });
  }

  void list_output(std::size_t index) {
    if (output_stages_[index] >= 0) return;
    output_stages_[index] = static_cast<int>(stages_.size());
    const int value = model_.outputs[index].value;
    Stage& stage = stages_.emplace_back(Stage{{value}, {}});
    within(fmt::format("output \"{}\"", model_.outputs[index].name), [&] {
      for (const PortDesc& format : formats_within(model_.outputs[index].rule, model_.values[value],
                                                   model_.accelerator, false))
        stage.choices.push_back({0, {format}, {}});
    });
  }

  int add_buffer(int value, Buffer buffer) {
    const PortDesc& format = buffer.format;
    const Value& held = model_.values[value];
    buffer.name = fmt::format("{}:{},{},{}", held.name, name(format.device), name(format.type),
                              name(format.layout));
    bytes_.push_back(TensorDesc{held.shape, format.type, format.layout}.bytes());
    buffers_of_[value].push_back(static_cast<int>(program_.buffers.size()));
    program_.buffers.push_back(std::move(buffer));
    return buffers_of_[value].back();
  }

  // The buffer that holds a value in a format, with the moves that make it if there is none yet.
  int provide(int value, const PortDesc& format) {
    for (const int buffer : buffers_of_[value]) {
      if (program_.buffers[buffer].format == format) return buffer;
    }
    // An OpenCL buffer belongs to one queue's context, so there each call uploads its constants.
    const Value& held = model_.values[value];
    if (held.constant && format.device != Device::opencl) {
      if (format.device != uploader_.device() && format.device != Device::cpu)
        uploader_ = context_for(format.device);
      return add_buffer(value,
                        {format, Home::constant, -1, staged(held.data.value(), format, uploader_)});
    }
    return add_move(value, provide(value, made_from(format, origins_[value])), format);
  }

  int add_move(int value, int source, const PortDesc& format) {
    const Costs::Priced& priced = costs_.move(value, program_.buffers[source].format, format);
    const std::string& moved = model_.values[value].name;
    const int target = add_buffer(value, {format});
    const bool reorders = priced.move.reorder().has_value();
    add_step({reorders ? GraphStep::Kind::reorder : GraphStep::Kind::copy, moved,
              reorders ? "Reorder" : "Copy", priced.move.desc()},
             {.move = priced.move,
              .label = fmt::format("tensor \"{}\"", moved),
              .reads = {{source}},
              .writes = {target}});
    program_.steps.back().desc.cost = priced.cost;
    return target;
  }

  void add_step(GraphStep step, Instruction instruction) {
    program_.steps.push_back(std::move(step));
    program_.instructions.push_back(std::move(instruction));
  }

  void add_input(int index, const PortDesc& format) {
    const Graph::State::Input& input = graph_.inputs[index];
    origins_[index] = format;
    add_buffer(index, {format, Home::input, index});
    program_.samples.push_back(input.sample ? model_.values[index].data.value() : Tensor());
    program_.inputs.push_back({.name = input.name,
                               .format = format,
                               .shape = input.shape,
                               .counted_by = model_.values[index].count});
  }

  void add_node(const ModelNode& node, const PrimitiveDesc& desc) {
    Instruction instruction{.label = fmt::format("node \"{}\"", node.name),
                            .checks_early = desc.device == Device::cpu};
    instruction.primitive = within(instruction.label, [&] { return node.node->create(desc); });
    const auto is_made_in_the_call = [&](int buffer) {
      return buffer != no_buffer && program_.buffers[buffer].home == Home::slot;
    };
    for (std::size_t port = 0; port < node.reads.size(); ++port) {
      const Read& read = node.reads[port];
      Operand operand{.buffer = provide(read.value, desc.inputs[port]),
                      .count_kind = read.count_kind};
      if (read.count != no_value)
        operand.count = provide(read.count, format_of_count(model_, read, desc));
      if (is_made_in_the_call(operand.count) ||
          (is_made_in_the_call(operand.buffer) && is_checked(*node.node, port)))
        instruction.checks_early = false;
      instruction.reads.push_back(operand);
    }
    for (std::size_t port = 0; port < node.writes.size(); ++port) {
      origins_[node.writes[port]] = desc.outputs[port];
      instruction.writes.push_back(add_buffer(node.writes[port], {desc.outputs[port]}));
    }
    add_step({GraphStep::Kind::node, node.name, node.node->op(), desc}, std::move(instruction));
  }

  // Whatever makes an output writes it straight to the caller's memory, if it can.
  void add_output(int index, const PortDesc& format) {
    const ModelOutput& output = model_.outputs[index];
    const Value& value = model_.values[output.value];
    int buffer = provide(output.value, format);
    if (program_.buffers[buffer].home != Home::slot)
      buffer = add_move(output.value, buffer, format);
    program_.buffers[buffer].home = Home::output;
    program_.buffers[buffer].index = index;
    program_.output_buffers.push_back(buffer);
    GraphPort port{
        .name = output.name, .format = format, .shape = value.shape, .is_added = output.is_added};
    if (value.has_filler && !outputs_of_[value.count].empty())
      port.counted_by = outputs_of_[value.count].front();
    program_.outputs.push_back(std::move(port));
  }

  const Graph::State& graph_;
  Model model_;
  Costs costs_;
  std::vector<Stage> stages_;
  std::vector<int> input_stages_, node_stages_, output_stages_;
  std::vector<std::vector<int>> outputs_of_;  // each value

  CompiledGraph::State program_;
  std::vector<PortDesc> origins_;               // of each value
  std::map<int, std::vector<int>> buffers_of_;  // each value
  std::vector<std::size_t> bytes_;              // of each buffer
  Context uploader_;
};

}  // namespace
}  // namespace graph

CompiledGraph Graph::compile(const GraphOptions& options) const {
  const DefaultFloatMode mode;
  return CompiledGraph(
      std::make_shared<const CompiledGraph::State>(graph::Compiler(*state_, options).compile()));
}

}  // namespace roikit
