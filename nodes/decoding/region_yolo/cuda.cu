// RegionYolo's CUDA kernel. A thread takes one region of one pixel.
#include "nodes/decoding/region_yolo/regions.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 64;

__global__ void activate_cells(const Regions regions) {
  for_threads(regions.cells(), [&](int64_t cell) { regions.activate(cell); });
}

class ActivateRegions final : public Kernel {
 public:
  explicit ActivateRegions(const RegionYoloParams& params) : params_(params) {}

  void execute(const Call& call) const override {
    const Regions regions(params_, call);
    launch(activate_cells, Stream::of(call), {ceil_div(regions.cells(), threads), threads},
           regions);
  }

 private:
  RegionYoloParams params_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_regions(const RegionYoloParams& params) {
  return std::make_unique<cuda::ActivateRegions>(params);
}

}  // namespace roikit
