// Runs a compiled graph. A call first works out all shapes and checks what it can, and then runs.
#include <memory_resource>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/primitive.hpp"
#include "src/graph/model.hpp"
#include "src/graph/overlaps.hpp"
#include "src/graph/program.hpp"
#include "src/graph/staging.hpp"

namespace roikit {
namespace graph {
namespace {

using Home = Buffer::Home;

void check_given(const char* side, const std::vector<GraphPort>& ports, Views given) {
  if (given.size() != ports.size())
    fail("{} {}s were given; the graph has {}", given.size(), side, ports.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const PortDesc& format = ports[i].format;
    if (given[i].type() != format.type || given[i].layout() != format.layout) {
      fail_as(given[i].type() != format.type ? ErrorKind::invalid_type : ErrorKind::invalid_value,
              "{} \"{}\" is {}; must be {} {}", side, ports[i].name, to_string(given[i].desc()),
              name(format.type), name(format.layout));
    }
    if (given[i].count().kind != Count::Kind::none)
      fail("{} \"{}\" has a count; in a graph, a count is a port of its own", side, ports[i].name);
  }
}

// While it lives, a context's primitives take their scratch from after the graph's tensors.
class Sublet {
 public:
  Sublet(Context& context, std::span<std::byte> part)
      : state_(state_of(context)), before_(state_.lent_scratch) {
    if (!part.empty()) state_.lent_scratch = part;
  }
  Sublet(const Sublet&) = delete;
  Sublet& operator=(const Sublet&) = delete;
  ~Sublet() { state_.lent_scratch = before_; }

 private:
  Context::State& state_;
  std::span<std::byte> before_;
};

class GraphCall {
 public:
  // Without a context it works out shapes alone.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the stack memory is the pool's
  GraphCall(const CompiledGraph::State& program, Views inputs, Context* context)
      : program_(program), context_(context) {
    if (context != nullptr && program.device != Device::cpu &&
        context->device() != program.device) {
      fail("the context is for device {}; the graph runs on {}", name(context->device()),
           name(program.device));
    }
    check_given("input", program.inputs, inputs);
    views_.resize(program.buffers.size());
    slots_.resize(program.slots.size());
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const Buffer& buffer = program.buffers[i];
      views_[i] = buffer.home == Home::input ? inputs[buffer.index]
                                             : static_cast<const TensorView&>(buffer.constant);
    }
    for (const Instruction& instruction : program.instructions)
      within(instruction.label, [&] { size_up(instruction); });
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      constexpr int64_t alignment = 256;
      if (program.slots[i] == Device::opencl) continue;
      std::size_t& used = need_on(program.slots[i]).tensors;
      slots_[i] = std::exchange(used, used + round_up(static_cast<int64_t>(slots_[i]), alignment));
    }
  }

  const TensorDesc& output_desc(std::size_t port) const {
    return views_[program_.output_buffers[port]].desc();
  }

  CompiledGraph::Scratch scratch() const {
    const bool apart = context_->device() != Device::cpu;
    return {Context::State::with_alignment(needs_[apart ? 1 : 0].all()),
            apart ? Context::State::with_alignment(needs_[0].all()) : 0};
  }

  // `around(device, work)` must call `work`.
  template <class Around>
  void run(Views inputs, Views outputs, Around around) {
    if (const auto& backend = state_of(*context_).backend) backend->refuse_known_fault();
    check(inputs, outputs);
    std::byte* const host = state_of(context_->host()).reserve(needs_[0].all());
    std::byte* const device = state_of(*context_).reserve(needs_[1].all());
    const Sublet on_host(context_->host(), needs_[0].for_nodes(host)),
        on_device(*context_, needs_[1].for_nodes(device));
    // OpenCL's memory objects cannot be carved from scratch, and outlive their release while in
    // use.
    std::pmr::vector<Tensor> objects(&pool_);
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const Buffer& buffer = program_.buffers[i];
      if (buffer.home == Home::output) views_[i] = outputs[buffer.index];
      if (buffer.home != Home::slot) continue;
      const Device where = buffer.format.device;
      views_[i] = where == Device::opencl
                      ? objects.emplace_back(allocated(views_[i].shape(), buffer.format, *context_))
                      : TensorView((where == Device::cpu ? host : device) + slots_[buffer.index],
                                   views_[i].desc());
    }
    for (const Instruction& instruction : program_.instructions) {
      const Device where =
          instruction.move ? instruction.move->desc().device : instruction.primitive->desc().device;
      around(where, [&] { within(instruction.label, [&] { execute(instruction); }); });
    }
  }

 private:
  struct Need {
    std::size_t tensors = 0, nodes = 0;
    // Never empty beside tensors, so that a node cannot take their memory for scratch.
    std::size_t for_nodes() const { return tensors > 0 ? std::max<std::size_t>(nodes, 1) : nodes; }
    std::span<std::byte> for_nodes(std::byte* scratch) const {
      return {scratch + tensors, for_nodes()};
    }
    std::size_t all() const { return tensors + for_nodes(); }
  };

  Need& need_on(Device device) { return needs_[device == Device::cpu ? 0 : 1]; }
  Context& context_of(const Primitive& primitive) const {
    return primitive.desc().device == Device::cpu ? context_->host() : *context_;
  }

  Views gather(const Instruction& instruction) {
    ports_.clear();
    for (const Operand& operand : instruction.reads) {
      const TensorView& view = views_[operand.buffer];
      ports_.push_back(operand.count == no_buffer
                           ? view
                           : with_count(view, views_[operand.count], operand.count_kind));
    }
    return ports_;
  }

  void size_up(const Instruction& instruction) {
    const Views reads = gather(instruction);
    const std::optional<Primitive>& primitive =
        instruction.move ? instruction.move->reorder() : instruction.primitive;
    for (std::size_t i = 0; i < instruction.writes.size(); ++i) {
      const Buffer& buffer = program_.buffers[instruction.writes[i]];
      const TensorDesc desc =
          primitive ? primitive->output_desc(i, reads)
                    : TensorDesc{reads[0].shape(), buffer.format.type, buffer.format.layout};
      views_[instruction.writes[i]] = {nullptr, desc};
      if (buffer.home == Home::slot)
        slots_[buffer.index] = std::max(slots_[buffer.index], desc.bytes());
    }
    if (!primitive || context_ == nullptr) return;
    std::size_t& bytes = need_on(primitive->desc().device).nodes;
    bytes = std::max(bytes, primitive->scratch_bytes(context_of(*primitive), reads));
  }

  void check(Views inputs, Views outputs) {
    check_given("output", program_.outputs, outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      check_pointer(program_.inputs[i].name, inputs[i]);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const GraphPort& port = program_.outputs[i];
      if (outputs[i].desc() != output_desc(i)) {
        fail("output \"{}\" has shape {}; must be {}", port.name, to_string(outputs[i].shape()),
             to_string(output_desc(i).shape));
      }
      check_output_pointer(port.name, outputs[i]);
    }
    refuse_overlaps(program_, inputs, outputs, pool_);
    for (const Instruction& instruction : program_.instructions) {
      if (instruction.checks_early)
        within(instruction.label,
               [&] { state_of(*instruction.primitive).check_values(gather(instruction)); });
    }
  }

  void execute(const Instruction& instruction) {
    if (instruction.move)
      return instruction.move->execute(*context_, views_[instruction.reads[0].buffer],
                                       views_[instruction.writes[0]]);
    const std::size_t reads = gather(instruction).size();
    for (const int buffer : instruction.writes) ports_.push_back(views_[buffer]);
    instruction.primitive->execute(context_of(*instruction.primitive), {ports_.data(), reads},
                                   Views(ports_.data() + reads, instruction.writes.size()));
  }

  const CompiledGraph::State& program_;
  Context* context_;
  std::array<std::byte, 32 << 10> stack_;  // enough for some 250 tensors; more go to the heap
  std::pmr::monotonic_buffer_resource pool_{stack_.data(), stack_.size(),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<TensorView> views_{&pool_}, ports_{&pool_};
  std::pmr::vector<std::size_t> slots_{&pool_};  // their sizes, and then their offsets
  std::array<Need, 2> needs_{};                  // on the host, and on the GPU
};

}  // namespace
}  // namespace graph

const std::vector<GraphPort>& CompiledGraph::inputs() const { return state_->inputs; }
const std::vector<GraphPort>& CompiledGraph::outputs() const { return state_->outputs; }
const std::vector<GraphStep>& CompiledGraph::steps() const { return state_->steps; }
const std::vector<std::string>& CompiledGraph::folded() const { return state_->folded; }
Device CompiledGraph::device() const { return state_->device; }

double CompiledGraph::cost() const {
  double sum = 0;
  for (const GraphStep& step : steps()) sum += step.desc.cost;
  return sum;
}

TensorDesc CompiledGraph::output_desc(std::size_t port, Views inputs) const {
  if (port >= outputs().size()) fail("output is {}; must be in [0, {})", port, outputs().size());
  return graph::GraphCall(*state_, inputs, nullptr).output_desc(port);
}

std::vector<TensorDesc> CompiledGraph::output_descs(Views inputs) const {
  const graph::GraphCall call(*state_, inputs, nullptr);
  std::vector<TensorDesc> descs(outputs().size());
  for (std::size_t port = 0; port < descs.size(); ++port) descs[port] = call.output_desc(port);
  return descs;
}

CompiledGraph::Scratch CompiledGraph::scratch(Context& context, Views inputs) const {
  return graph::GraphCall(*state_, inputs, &context).scratch();
}

void CompiledGraph::execute(Context& context, Views inputs, OutputList outputs) const {
  execute(context, inputs, OutputViews(outputs).all());
}

void CompiledGraph::execute(Context& context, Views inputs, Views outputs) const {
  graph::GraphCall(*state_, inputs, &context).run(inputs, outputs, [](Device, const auto& work) {
    work();
  });
}

std::vector<double> CompiledGraph::profile(Context& context, Views inputs, Views outputs) const {
  std::vector<double> times;
  graph::GraphCall(*state_, inputs, &context)
      .run(inputs, outputs, [&](Device device, const auto& work) {
        times.push_back(1e3 * graph::seconds_of(context, device, work));
      });
  return times;
}

}  // namespace roikit
