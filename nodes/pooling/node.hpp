// The node of every pooling operator. An operator brings its geometry and its reference.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/reference.hpp"
#include "runtime/operator.hpp"

namespace roikit {

struct PoolDefinition {
  std::string op, label;
  PoolSignature signature;
  std::shared_ptr<const Planner> planner;
  ReferenceValue reference;
  std::vector<Implementation> on_devices;
};

NodePtr make_pool_node(PoolDefinition definition);
/// They refer to `definition`. All but OpenCL's make a PoolKernel.
std::vector<Implementation> implementations_of(const PoolDefinition& definition);
double cost_of(const PoolDefinition& definition, const PrimitiveDesc& desc, Isa isa);

/// The operator's cuda.cu defines this for its geometry.
template <class Geometry>
std::unique_ptr<Kernel> make_cuda_pool(const Geometry& geometry, const PoolSignature& signature,
                                       const std::string& label);

/// `reference_value(geometry, element)` must be declared beside the geometry.
template <class Geometry>
PoolDefinition define_pool(std::string op, std::string label, const PoolSignature& signature,
                           const Geometry& geometry) {
  if (label.empty()) label = op;
  Implementation cuda =
      cuda_implementation(ROIKIT_IF_CUDA(make_cuda_pool(geometry, signature, label)));
  return {std::move(op),
          std::move(label),
          signature,
          std::make_shared<GeometryPlanner<Geometry>>(geometry),
          [geometry](const OutputElement& element) { return reference_value(geometry, element); },
          {std::move(cuda)}};
}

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
