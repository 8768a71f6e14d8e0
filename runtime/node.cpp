// A node's descriptors, and the checks that all nodes share.
#include "roikit/node.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/memory.hpp"
#include "base/verbose.hpp"
#include "jit/float_mode.hpp"
#include "runtime/operator.hpp"
#include "runtime/primitive.hpp"

namespace roikit {
namespace {

std::vector<TensorView> without_data(Descs inputs) {
  std::vector<TensorView> views;
  for (const TensorDesc& desc : inputs) views.emplace_back(nullptr, desc);
  return views;
}

void check_port(const Port& port, const TensorView& view) {
  const bool integral = port.role == PortRole::integers || port.role == PortRole::sizes;
  const bool of_masks = port.role == PortRole::pixels;
  const bool fits = port.role == PortRole::any ? name(view.type()) != "invalid"
                    : integral                 ? is_index(view.type())
                               : is_real(view.type()) || (of_masks && is_byte(view.type()));
  if (!fits) {
    fail_as(ErrorKind::invalid_type, "{} has type {}; must be {}", port.name, name(view.type()),
            integral   ? "i32 or i64"
            : of_masks ? "u8, bool, f32, bf16, f16 or f64"
                       : "f32, bf16, f16 or f64");
  }
  const bool boxes_as_image =
      port.role == PortRole::boxes && view.layout() == Layout::rgba && view.shape().rank() == 4;
  if (port.role != PortRole::features && view.layout() != Layout::ncsp && !boxes_as_image) {
    fail("{} has layout {}; must be ncsp, as it is not a feature map", port.name,
         name(view.layout()));
  }
  if (!port.takes(view.count().kind)) {
    fail("{} has a count {}; this port takes none of that kind", port.name,
         view.count().kind == Count::Kind::whole ? "of the whole" : "for each image");
  }
}

std::size_t outputs_within(const std::vector<Port>& ports, const Options& options) {
  return options.optional_outputs ? ports.size()
                                  : std::ranges::count(ports, false, &Port::optional);
}

}  // namespace

Node::Node(std::string op, std::vector<Port> inputs, std::vector<Port> outputs, std::string label)
    : op_(std::move(op)),
      label_(label.empty() ? op_ : std::move(label)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {}

std::size_t Node::engine_outputs() const { return outputs_within(outputs_, {}); }

void Node::check_inputs(Views inputs) const {
  const std::size_t given = inputs.size();
  const bool repeats = !inputs_.empty() && inputs_.back().repeats;
  if ((given > inputs_.size() && !repeats) ||
      (given < inputs_.size() && !inputs_[given].optional)) {
    std::vector<std::string> names;
    names.reserve(inputs_.size());
    for (const Port& port : inputs_)
      names.push_back(port.name + (port.optional  ? " (optional)"
                                   : port.repeats ? " (one or more)"
                                                  : ""));
    fail("{} inputs were given; the inputs must be {}", given, fmt::join(names, ", "));
  }
  for (std::size_t i = 0; i < given; ++i) check_port(input(i), inputs[i]);
  check(inputs);
}

std::vector<PrimitiveDesc> Node::descriptors(Descs inputs, Options options) const {
  if (!options.device) options.device = Device::cpu;
  return entry_point(label_, [&] {
    if (options.precision && !is_real(*options.precision)) {
      fail("precision is {}; must be f32, bf16, f16 or f64", name(*options.precision));
    }
    if (options.out_precision && !is_real(*options.out_precision))
      fail("out_precision is {}; must be f32, bf16, f16 or f64", name(*options.out_precision));
    const std::vector<TensorView> views = without_data(inputs);
    check_inputs(views);
    std::vector<std::string> declined;
    std::vector<PrimitiveDesc> offers = offer(views, options, declined);
    if (verbose()) {
      for (const std::string& why : declined) fmt::print(stderr, "roikit,skip,{},{}\n", op_, why);
    }
    if (offers.empty()) {
      fail_as(ErrorKind::unsupported, "no implementation on device {} fits the options{}{}",
              name(*options.device), declined.empty() ? "" : ": ", fmt::join(declined, "; "));
    }
    const std::size_t outputs = outputs_within(outputs_, options);
    for (PrimitiveDesc& desc : offers) {
      if (desc.inputs.size() != inputs.size() || desc.outputs.size() != outputs) {
        fail("descriptor {} has {} inputs and {} outputs; must have {} and {}", desc.implementation,
             desc.inputs.size(), desc.outputs.size(), inputs.size(), outputs);
      }
      desc.input_shapes.clear();
      for (const TensorDesc& input : inputs) desc.input_shapes.push_back(input.shape);
    }
    // The reference may be cheapest for a few boxes, but a primitive must serve any number.
    std::stable_sort(offers.begin(), offers.end(), [](const auto& a, const auto& b) {
      return std::pair(is_reference(a), a.cost) < std::pair(is_reference(b), b.cost);
    });
    return offers;
  });
}

std::vector<PrimitiveDesc> Node::descriptors(Descs inputs, const Context& context) const {
  return descriptors(inputs, {.device = context.device()});
}

std::vector<Shape> Node::output_shapes(Views inputs, const Options& options) const {
  return entry_point(label_, [&] {
    check_inputs(inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (input(i).role == PortRole::sizes) check_pointer(input(i).name, inputs[i]);
    }
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < outputs_within(outputs_, options); ++i)
      check_stored_size(outputs_[i].name, shapes.emplace_back(output_shape(i, inputs)));
    return shapes;
  });
}

Primitive Node::create(const PrimitiveDesc& desc) const {
  return entry_point(label_, [&] {
    // A descriptor is plain data, so it is trusted only if this node would offer it.
    if (desc.input_shapes.size() != desc.inputs.size()) fail("the descriptor lacks input shapes");
    std::vector<TensorView> views;
    for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
      const PortDesc& port = desc.inputs[i];
      views.emplace_back(nullptr, TensorDesc{desc.input_shapes[i], port.type, port.layout});
    }
    check_inputs(views);
    std::vector<std::string> declined;
    const Options same{.layout = desc.layout,
                       .out_layout = desc.out_layout,
                       .precision = desc.precision,
                       .device = desc.device,
                       .optional_outputs = desc.outputs.size() == outputs_.size(),
                       .out_precision = out_precision_of(*this, desc)};
    for (const PrimitiveDesc& own : offer(views, same, declined)) {
      if (own.implementation == desc.implementation && own.inputs == desc.inputs &&
          own.outputs == desc.outputs) {
        return Primitive(std::make_shared<const Primitive::State>(
            Primitive::State{shared_from_this(), desc, make_kernel(desc)}));
      }
    }
    fail_as(ErrorKind::unsupported, "the descriptor ({}, {}, {}) is not one that this node offers",
            desc.implementation, name(desc.layout), name(desc.precision));
  });
}

Primitive Node::prepare(Descs inputs, Options options) const {
  // A node with no ports refuses any input, later on.
  const std::size_t ports = inputs_.empty() ? 0 : inputs.size();
  for (std::size_t i = 0; i < ports; ++i) {
    if (!takes_precision(input(i).role)) continue;
    if (!options.layout) options.layout = inputs[i].layout;
    if (!options.precision && is_real(inputs[i].type)) options.precision = inputs[i].type;
  }
  if (!options.precision) options.precision = DataType::f32;
  const std::vector<PrimitiveDesc> offers = descriptors(inputs, options);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    within(label_, [&] { check_format(input(i), offers.front().inputs[i], inputs[i]); });
  }
  return create(offers.front());
}

Primitive Node::prepare(Descs inputs, const Context& context) const {
  return prepare(inputs, {.device = context.device()});
}

}  // namespace roikit
