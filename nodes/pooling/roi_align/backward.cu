// The CUDA gradient of RoiAlign, PsRoiAlign and MultiLevelRoiAlign.
#include "nodes/pooling/backward/tiles.cuh"
#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {
namespace {

// Positions move one way, from a bin to the next and within it.
struct Bounds {
  __device__ static void reach(const RoiAlignGeometry& geometry, const Box& box, const Bin& first,
                               const Bin& last, Window* on) {
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
      const BinSamples from = geometry.samples(box, first, axis);
      const BinSamples to = geometry.samples(box, last, axis);
      on[axis] = from.count <= 0 ? Window{}
                                 : cuda::pixels_between(position_of(from, 0),
                                                        position_of(to, to.count - 1), to.pixels);
    }
  }
};

}  // namespace

template <>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<RoiAlignGeometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label) {
  using Weigher = cuda::SeparableWeigher<RoiAlignGeometry, Bounds>;
  return std::make_unique<cuda::CudaBackward<Weigher>>(levels, signature, label);
}

}  // namespace roikit
