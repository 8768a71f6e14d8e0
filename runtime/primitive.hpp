// The inside of a Primitive.
#pragma once

#include "roikit/node.hpp"

namespace roikit {

struct Primitive::State {
  NodePtr node;
  PrimitiveDesc desc;
  std::unique_ptr<const Kernel> kernel;

  void check_inputs(Views inputs) const;
  TensorDesc output_desc(std::size_t port, Views inputs) const;
  void check_outputs(Views inputs, Views outputs) const;
  void execute(Context& context, Views inputs, Views outputs, Filler filler) const;
};

/// Refuses a tensor whose type or layout is not the port's.
void check_format(const Port& port, const PortDesc& wanted, const TensorDesc& given);

/// Refuses a null or misaligned pointer to a tensor that has elements.
void check_pointer(const std::string& port, const TensorView& view);
bool overlap(const TensorView& a, const TensorView& b, Device device);

}  // namespace roikit
