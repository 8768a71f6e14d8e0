// RoiPool with its optional output, the place of each maximum. It has kernels of its own.
#pragma once

#include "nodes/pooling/ports.hpp"
#include "nodes/pooling/roi_pool/geometry.hpp"

namespace roikit {

struct ArgmaxDefinition {
  PoolSignature signature;
  RoiPoolGeometry in_f32;
  RoiPoolGeometryOf<double> in_f64;
  std::string label;
};

std::unique_ptr<Kernel> make_cpu_argmax(const ArgmaxDefinition& definition, Isa isa,
                                        const PrimitiveDesc& desc);
std::unique_ptr<Kernel> make_cuda_argmax(const ArgmaxDefinition& definition);

}  // namespace roikit
