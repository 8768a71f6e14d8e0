// Turns a graph into stages, has one choice made for each, and writes the program.
#include <fmt/format.h>

#include "base/fail.hpp"
#include "base/limits.hpp"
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
        "have a layout other "
        "than ncsp",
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
    types.insert(types.end(), value.halves.begin(), value.halves.end());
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

// Whether a kernel's `check_values` may look at what a use reads in that place.
bool is_checked(const Use& use, std::size_t place) {
  if (place >= use.counts.size()) return true;
  const PortRole role = use.node->input(place).role;
  const bool is_own = dynamic_cast<const Operator*>(use.node.get()) != nullptr;
  return role != PortRole::features && !(is_own && role == PortRole::reals);
}

class Compiler {
 public:
  Compiler(const Graph::State& graph, const GraphOptions& options)
      : graph_(graph),
        model_(resolve(graph, options)),
        costs_(model_, options),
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
    for (std::size_t i = 0; i < model_.uses.size(); ++i)
      add_use(model_.uses[i], model_.uses[i].descs[choices[use_stages_[i]]]);
    for (int i = 0; i < std::ssize(graph_.outputs); ++i)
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
    output_stages_.assign(graph_.outputs.size(), -1);
    for (const Use& use : model_.uses) {
      for (const int value : use.reads) list_input(value);
      use_stages_.push_back(static_cast<int>(stages_.size()));
      Stage& stage = stages_.emplace_back(Stage{use.reads, use.writes});
      for (const PrimitiveDesc& desc : use.descs) {
        Stage::Choice& choice =
            stage.choices.emplace_back(Stage::Choice{desc.cost, {}, desc.outputs});
        for (std::size_t i = 0; i < use.reads.size(); ++i)
          choice.reads.push_back(format_read(use, desc, i));
      }
      for (std::size_t i = 0; i < model_.outputs.size(); ++i) {
        if (std::count(use.writes.begin(), use.writes.end(), model_.outputs[i]) > 0) list_output(i);
      }
    }
    for (int value = 0; value < std::ssize(graph_.inputs); ++value) list_input(value);
    for (std::size_t i = 0; i < model_.outputs.size(); ++i) list_output(i);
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
    const int value = model_.outputs[index];
    Stage& stage = stages_.emplace_back(Stage{{value}, {}});
    within(fmt::format("output \"{}\"", graph_.outputs[index].name), [&] {
      for (const PortDesc& format : formats_within(graph_.outputs[index].rule, model_.values[value],
                                                   model_.accelerator, false))
        stage.choices.push_back({0, {format}, {}});
    });
  }

  int add_buffer(int value, Buffer buffer) {
    const PortDesc& format = buffer.format;
    const Value& held = model_.values[value];
    names_.push_back(fmt::format("{}:{},{},{}", held.name, name(format.device), name(format.type),
                                 name(format.layout)));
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
             {{}, priced.move, fmt::format("tensor \"{}\"", moved), {source}, {target}, {-1}});
    program_.steps.back().desc.cost = priced.cost;
    return target;
  }

  void add_step(GraphStep step, Instruction instruction) {
    for (const int buffer : instruction.reads) step.reads.push_back(names_[buffer]);
    for (const int buffer : instruction.counts) {
      if (buffer >= 0) step.reads.push_back(names_[buffer]);
    }
    for (const int buffer : instruction.writes) step.writes.push_back(names_[buffer]);
    program_.steps.push_back(std::move(step));
    program_.instructions.push_back(std::move(instruction));
  }

  void add_input(int index, const PortDesc& format) {
    const Graph::State::Input& input = graph_.inputs[index];
    origins_[index] = format;
    add_buffer(index, {format, Home::input, index});
    const Tensor sample = input.sample ? model_.values[index].data.value() : Tensor();
    program_.inputs.push_back(
        {input.name, format, input.shape, model_.values[index].count, names_[index], sample});
  }

  void add_use(const Use& use, const PrimitiveDesc& desc) {
    Instruction instruction{.label = fmt::format("node \"{}\"", use.name),
                            .checks_early = desc.device == Device::cpu};
    instruction.primitive = within(instruction.label, [&] { return use.node->create(desc); });
    std::vector<int> buffers;
    for (std::size_t i = 0; i < use.reads.size(); ++i) {
      const Home home =
          program_.buffers[buffers.emplace_back(provide(use.reads[i], format_read(use, desc, i)))]
              .home;
      if (home == Home::slot && is_checked(use, i)) instruction.checks_early = false;
    }
    for (std::size_t i = 0; i < use.counts.size(); ++i) {
      instruction.reads.push_back(buffers[i]);
      instruction.counts.push_back(use.counts[i] < 0 ? -1 : buffers[use.counts[i]]);
    }
    for (std::size_t i = 0; i < use.writes.size(); ++i) {
      origins_[use.writes[i]] = desc.outputs[i];
      instruction.writes.push_back(add_buffer(use.writes[i], {desc.outputs[i]}));
    }
    add_step({GraphStep::Kind::node, use.name, use.node->op(), desc}, std::move(instruction));
  }

  // Whatever makes an output writes it straight to the caller's memory, if it can.
  void add_output(int index, const PortDesc& format) {
    const int value = model_.outputs[index];
    int buffer = provide(value, format);
    if (program_.buffers[buffer].home != Home::slot) buffer = add_move(value, buffer, format);
    program_.buffers[buffer] = {format, Home::output, index};
    program_.output_buffers.push_back(buffer);
    const auto count =
        std::find(model_.outputs.begin(), model_.outputs.end(), model_.values[value].count);
    program_.outputs.push_back(
        {graph_.outputs[index].name, format, model_.values[value].shape,
         count == model_.outputs.end() ? -1 : static_cast<int>(count - model_.outputs.begin()),
         names_[buffer]});
  }

  const Graph::State& graph_;
  Model model_;
  Costs costs_;
  std::vector<Stage> stages_;
  std::vector<int> input_stages_, use_stages_, output_stages_;

  CompiledGraph::State program_;
  std::vector<PortDesc> origins_;               // of each value
  std::map<int, std::vector<int>> buffers_of_;  // each value
  std::vector<std::string> names_;              // of each buffer
  std::vector<std::size_t> bytes_;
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
