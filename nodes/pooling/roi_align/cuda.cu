// RoiAlign and PsRoiAlign's CUDA kernels.
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

template <>
std::unique_ptr<Kernel> make_cuda_pool(const RoiAlignGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  using namespace cuda;
  using G = RoiAlignGeometry;
  const PoolShape& shape = geometry.shape;
  const auto launch = shape.grouping != Grouping::none ? launch_position_sensitive_pool<G>
                      : shape.reduce == Reduce::sum    ? launch_plain_pool<Reduce::sum, G>
                      : shape.reduce == Reduce::weighted_max
                          ? launch_plain_pool<Reduce::weighted_max, G>
                          : launch_plain_pool<Reduce::sample_max, G>;
  return std::make_unique<CudaPool<G>>(geometry, signature, label, launch);
}

}  // namespace roikit
