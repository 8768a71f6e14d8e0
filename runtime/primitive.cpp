// Checks a call, and hands it to the kernel.
#include "runtime/primitive.hpp"

#include <fmt/format.h>

#include <chrono>

#include "base/counts.hpp"
#include "base/fail.hpp"
#include "base/memory.hpp"
#include "base/verbose.hpp"
#include "runtime/context.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

std::uintptr_t address(const TensorView& view) {
  return reinterpret_cast<std::uintptr_t>(view.data());
}

// The memory of a tensor's count, which has no elements if there is none.
TensorView count_of(const TensorView& view) {
  const Count& count = view.count();
  if (count.kind == Count::Kind::none) return {nullptr, TensorDesc{{0}}};
  return {count.data,
          TensorDesc{{count.kind == Count::Kind::whole ? 1 : view.shape()[0]}, count.type}};
}

void check_counts(const Node& node, Views inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Count& count = inputs[i].count();
    if (count.kind == Count::Kind::none) continue;
    const int64_t capacity = inputs[i].shape()[count.kind == Count::Kind::whole ? 0 : 1];
    for (int64_t image = 0; image < count_of(inputs[i]).shape()[0]; ++image) {
      const int64_t rows = rows_in(count, image, capacity);
      if (rows < 0 || rows > capacity)
        fail("the count of {} is {}; must be in [0, {}]", node.input(i).name, rows, capacity);
    }
  }
}

}  // namespace

void check_pointer(const std::string& port, const TensorView& view) {
  if (view.shape().elements() == 0) return;
  if (view.data() == nullptr) {
    fail("{} is a null pointer; must point to {}", port, to_string(view.desc()));
  }
  if ((address(view) & (size_of(view.type()) - 1)) != 0) {
    fail("{} is at {}; must be aligned to {} bytes", port, view.data(), size_of(view.type()));
  }
}

void check_output_pointer(const std::string& port, const TensorView& view) {
  check_pointer(port, view);
  if (view.is_const()) fail("output {} is a view of const memory; must be writable", port);
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the stack memory is the pool's
OutputViews::OutputViews(OutputList outputs) {
  views_.reserve(outputs.size());
  for (const OutputView& output : outputs) views_.push_back(output.view());
}

bool overlap(const TensorView& a, const TensorView& b, Device device) {
  if (a.shape().elements() == 0 || b.shape().elements() == 0) return false;
  if (device == Device::opencl) return a.data() == b.data();  // handles, not addresses
  return address(a) < address(b) + b.desc().bytes() && address(b) < address(a) + a.desc().bytes();
}

void check_format(const Port& port, const PortDesc& wanted, const TensorDesc& given) {
  if (given.type != wanted.type) {
    fail_as(ErrorKind::invalid_type, "{} has type {}; the descriptor takes {}", port.name,
            name(given.type), name(wanted.type));
  }
  if (given.layout != wanted.layout) {
    fail("{} has layout {}; the descriptor takes {}", port.name, name(given.layout),
         name(wanted.layout));
  }
}

void Primitive::State::check_inputs(Views inputs) const {
  node->check_inputs(inputs);
  if (inputs.size() != desc.inputs.size()) {
    fail("{} inputs were given; the primitive was created for {}", inputs.size(),
         desc.inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = node->input(i);
    const Shape &shape = inputs[i].shape(), &planned = desc.input_shapes[i];
    check_format(port, desc.inputs[i], inputs[i].desc());
    for (int axis = 0; axis < planned.rank(); ++axis) {
      if (!port.binds(axis) || (shape.rank() == planned.rank() && shape[axis] == planned[axis]))
        continue;
      fail("{} has shape {}; the primitive was created for {} {}", port.name, to_string(shape),
           planned[axis],
           axis == 1 && planned.rank() == 4 ? "channels" : fmt::format("on axis {}", axis));
    }
    if (port.role == PortRole::sizes) check_pointer(port.name, inputs[i]);
  }
}

void Primitive::State::check_values(Views inputs) const {
  check_counts(*node, inputs);
  kernel->check_values(inputs);
}

TensorDesc Primitive::State::output_desc(std::size_t port, Views inputs) const {
  if (port >= desc.outputs.size())
    fail("output is {}; must be in [0, {})", port, desc.outputs.size());
  const Shape shape = node->output_shape(port, inputs);
  check_stored_size(node->outputs()[port].name, shape);
  return {shape, desc.outputs[port].type, desc.outputs[port].layout};
}

void Primitive::State::check_outputs(Views inputs, Views outputs) const {
  if (outputs.size() != desc.outputs.size()) {
    fail("{} outputs were given; must be {}", outputs.size(), desc.outputs.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = node->outputs()[i];
    const TensorView& output = outputs[i];
    check_format(port, desc.outputs[i], output.desc());
    if (const Shape shape = output_desc(i, inputs).shape; output.shape() != shape) {
      fail("output {} has shape {}; must be {}", port.name, to_string(output.shape()),
           to_string(shape));
    }
    check_output_pointer(port.name, output);
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (port.in_place && j == 0 && output.data() == inputs[0].data() &&
          output.desc() == inputs[0].desc()) {
        continue;
      }
      if (overlap(output, inputs[j], desc.device) ||
          overlap(output, count_of(inputs[j]), desc.device)) {
        fail("output {} overlaps input {}; they must be apart", port.name, node->input(j).name);
      }
    }
    for (std::size_t j = 0; j < i; ++j) {
      if (overlap(output, outputs[j], desc.device)) {
        fail("outputs {} and {} overlap; they must be apart", node->outputs()[j].name, port.name);
      }
    }
  }
}

void Primitive::State::execute(Context& context, Views inputs, Views outputs, Filler filler) const {
  if (context.device() != desc.device) {
    fail("the context is for device {}; the primitive runs on {}", roikit::name(context.device()),
         roikit::name(desc.device));
  }
  check_inputs(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_pointer(node->input(i).name, inputs[i]);
    if (inputs[i].count().kind != Count::Kind::none) check_pointer("a count", count_of(inputs[i]));
  }
  check_outputs(inputs, outputs);
  if (desc.device == Device::cpu) check_counts(*node, inputs);
  const int threads = context.threads();
  const std::size_t bytes = kernel->scratch_bytes(inputs, threads);
  Context::State& where = state_of(context);
  // Scratch that is large only because threads are many is worth keeping, so `trim` leaves it.
  if (bytes > where.usual_bytes &&
      kernel->scratch_bytes(inputs, 1) <= Context::State::usual_bytes_a_thread)
    where.usual_bytes = bytes;
  const Call call{.context = context,
                  .inputs = inputs,
                  .outputs = outputs,
                  .threads = threads,
                  .scratch = where.reserve(bytes),
                  .filler = filler};
  // A host may want all of a call to run inside its own thread pool.
  if (!where.enter) return kernel->execute(call);
  where.run_in_pool([&] { kernel->execute(call); });
}

const Primitive::State& Primitive::state() const {
  if (!state_) fail("the primitive is empty; it must come from a node's create or prepare");
  return *state_;
}

const Node& Primitive::node() const { return *state().node; }

const PrimitiveDesc& Primitive::desc() const { return state().desc; }

TensorDesc Primitive::output_desc(std::size_t port, Views inputs) const {
  return entry_point(state().node->label_, [&] {
    state().check_inputs(inputs);
    return state().output_desc(port, inputs);
  });
}

std::size_t Primitive::scratch_bytes(const Context& context, Views inputs) const {
  return entry_point(state().node->label_, [&] {
    state().check_inputs(inputs);
    return Context::State::with_alignment(state().kernel->scratch_bytes(inputs, context.threads()));
  });
}

void Primitive::execute(Context& context, Views inputs, OutputList outputs, Filler filler) const {
  execute(context, inputs, OutputViews(outputs).all(), filler);
}

void Primitive::execute(Context& context, Views inputs, Views outputs, Filler filler) const {
  // That fault is an earlier call's, and has that node's label.
  if (const auto& backend = state_of(context).backend) backend->refuse_known_fault();
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = verbose() ? Clock::now() : Clock::time_point();
  entry_point(state().node->label_, [&] { state().execute(context, inputs, outputs, filler); });
  if (!verbose()) return;
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;
  std::vector<std::string> shapes;
  for (const TensorView& input : inputs) {
    shapes.push_back(fmt::format("{}", fmt::join(input.shape().begin(), input.shape().end(), "x")));
  }
  fmt::print(stderr, "roikit,exec,{},{},{},{}>{},{},threads={},{:.3g}ms\n", state().node->op(),
             name(), roikit::name(desc().precision), roikit::name(desc().layout),
             roikit::name(desc().out_layout), fmt::join(shapes, " "), context.threads(),
             time.count());
}

}  // namespace roikit
