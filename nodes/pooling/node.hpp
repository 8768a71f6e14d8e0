// The node of every pooling operator. An operator defines it with define.hpp.
#pragma once

#include "nodes/pooling/reference.hpp"
#include "runtime/operator.hpp"

namespace roikit {

class Planner;

struct PoolDefinition {
  std::string op, label;
  PoolSignature signature;
  std::shared_ptr<const Planner> planner;
  PoolReference<float> in_f32;
  PoolReference<double> in_f64;
  std::vector<Implementation> on_devices;
  bool takes_fractions = false;  ///< Boxes are fractions of the map.
  bool votes = false;            ///< The output is the mean of each box's bins.
  /// If it can say where each maximum is: the kernels that do, on the CPU and on CUDA.
  MakeForIsa with_argmax{};
  Make with_argmax_on_cuda{};
  /// Makes its gradient node. Where it is empty, `why_no_backward` may name the attribute.
  std::function<NodePtr(const PoolDefinition&, const std::string& label)> backward{};
  std::string why_no_backward{};
};

NodePtr make_pool_node(PoolDefinition definition);

std::vector<ExampleInput> example_inputs_of(const PoolDefinition& definition,
                                            const ExampleSizes& sizes);

/// They refer to `definition`. All but OpenCL's make a PoolKernel.
std::vector<Implementation> implementations_of(const PoolDefinition& definition);
double cost_of(const PoolDefinition& definition, const PrimitiveDesc& desc, Isa isa);

/// `source` defines `Rule` and `pool_bin`, as opencl/map.cl describes. `rule` is such a Rule.
std::unique_ptr<Kernel> make_opencl_pool(const PoolDefinition& definition, std::string_view source,
                                         std::span<const std::byte> rule,
                                         const PrimitiveDesc& desc);
void add_opencl_bytes(PoolDefinition& definition, std::string_view source,
                      std::span<const std::byte> rule);

template <class Rule>
void add_opencl(PoolDefinition& definition, std::string_view source, const Rule& rule) {
  add_opencl_bytes(definition, source, std::as_bytes(std::span(&rule, 1)));
}

}  // namespace roikit
