// RoiPool's CUDA kernels.
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/roi_pool/geometry.hpp"

namespace roikit {

template <>
std::unique_ptr<Kernel> make_cuda_pool(const RoiPoolGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  using namespace cuda;
  using G = RoiPoolGeometry;
  const auto launch = geometry.shape.reduce == Reduce::max ? launch_plain_pool<Reduce::max, G>
                                                           : launch_plain_pool<Reduce::sum, G>;
  return std::make_unique<CudaPool<G>>(geometry, signature, label, launch);
}

}  // namespace roikit
