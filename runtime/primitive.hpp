// The inside of a Primitive.
#pragma once

#include <array>
#include <memory_resource>

#include "base/internals.hpp"
#include "roikit/node.hpp"

namespace roikit {

struct Primitive::State {
  NodePtr node;
  PrimitiveDesc desc;
  std::unique_ptr<const Kernel> kernel;

  void check_inputs(Views inputs) const;
  /// For a call on the CPU: refuses bad counts, and whatever values the kernel would.
  void check_values(Views inputs) const;
  TensorDesc output_desc(std::size_t port, Views inputs) const;
  void check_outputs(Views inputs, Views outputs) const;
  void execute(Context& context, Views inputs, Views outputs, Filler filler) const;
};

/// Refuses a tensor whose type or layout is not the port's.
void check_format(const Port& port, const PortDesc& wanted, const TensorDesc& given);

/// Refuses a null or misaligned pointer to a tensor that has elements.
void check_pointer(const std::string& port, const TensorView& view);
/// The same for an output, which must also be writable.
void check_output_pointer(const std::string& port, const TensorView& view);

/// A braced list of outputs as plain views. It allocates only for a long one.
class OutputViews {
 public:
  explicit OutputViews(OutputList outputs);
  Views all() const { return views_; }

 private:
  std::array<std::byte, 32 * sizeof(TensorView)> stack_;
  std::pmr::monotonic_buffer_resource pool_{stack_.data(), stack_.size(),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<TensorView> views_{&pool_};
};

bool overlap(const TensorView& a, const TensorView& b, Device device);

}  // namespace roikit
