// The node of every pooling gradient.
#pragma once

#include "nodes/built.hpp"
#include "nodes/pooling/backward/ports.hpp"
#include "nodes/pooling/node.hpp"

namespace roikit {

struct BackwardDefinition {
  std::string label;
  BackwardSignature signature;
  std::vector<PoolDefinition> levels;  ///< The forward operator on each map.
  Make on_cuda;
};

NodePtr make_backward_node(const std::string& forward_op, BackwardDefinition definition);

std::unique_ptr<Kernel> make_reference_backward(const BackwardDefinition& definition);
std::unique_ptr<Kernel> make_jit_backward(const BackwardDefinition& definition, Isa isa,
                                          const PrimitiveDesc& desc);

/// The operator's backward.cu defines this for its geometry, of which there is one for each level.
template <class Geometry>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<Geometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label);

/// Gives a definition its gradient: by its `argmax` if it has one, and otherwise the transpose of
/// the geometry's sums.
template <bool is_in_build, class Geometry>
void add_backward(PoolDefinition& definition, [[maybe_unused]] const Geometry& geometry) {
  definition.backward = [=](const PoolDefinition& forward,
                            [[maybe_unused]] const std::string& label) -> NodePtr {
    if constexpr (is_in_build) {
      const BackwardSignature signature{forward.signature, forward.with_argmax != nullptr};
      return make_backward_node(
          forward.op,
          {label,
           signature,
           {forward},
           ROIKIT_IF_CUDA(make_cuda_backward(std::vector{geometry}, signature, label))});
    }
    refuse_left_out(forward.op + "Backward");
  };
}

}  // namespace roikit
