// PsRoiPool's CUDA kernels.
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/ps_roi_pool/geometry.hpp"

namespace roikit {

template <>
std::unique_ptr<Kernel> make_cuda_pool(const PsRoiPoolGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  using namespace cuda;
  using G = PsRoiPoolGeometry;

  return std::make_unique<CudaPool<G>>(geometry, signature, label,
                                       launch_position_sensitive_pool<G>);
}

}  // namespace roikit
