// PsRoiPool's CUDA gradient.
#include "nodes/pooling/backward/tiles.cuh"
#include "nodes/pooling/ps_roi_pool/geometry.hpp"

namespace roikit {
namespace {

struct Bounds {
  __device__ static void reach(const PsRoiPoolGeometry& geometry, const Box& box, const Bin& first,
                               const Bin& last, Window* on) {
#pragma unroll
    for (int axis = 0; axis < 2; ++axis)
      on[axis] = {geometry.window(box, first, axis).low, geometry.window(box, last, axis).high};
  }
};

}  // namespace

template <>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<PsRoiPoolGeometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label) {
  using Weigher = cuda::SeparableWeigher<PsRoiPoolGeometry, Bounds>;
  return std::make_unique<cuda::CudaBackward<Weigher>>(levels, signature, label);
}

}  // namespace roikit
