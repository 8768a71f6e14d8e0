// The node of every pooling operator. An operator brings its geometry and its reference.
#pragma once

#include "nodes/common/operator.hpp"
#include "nodes/common/pooling/planner.hpp"
#include "nodes/common/pooling/reference.hpp"

namespace roikit {

struct PoolDefinition {
  std::string op, label;
  PoolSignature signature;
  std::shared_ptr<const Planner> planner;
  ReferenceValue reference;
  std::vector<Implementation> on_devices;
};

NodePtr make_pool_node(PoolDefinition definition);

/// `reference_value(geometry, element)` must be declared beside the geometry.
template <class Geometry>
PoolDefinition define_pool(std::string op, std::string label, const PoolSignature& signature,
                           const Geometry& geometry) {
  return {std::move(op),
          std::move(label),
          signature,
          std::make_shared<GeometryPlanner<Geometry>>(geometry),
          [geometry](const OutputElement& element) { return reference_value(geometry, element); },
          {}};
}

}  // namespace roikit
