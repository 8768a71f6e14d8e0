// The CUDA kernel of anchors.
#include "nodes/decoding/anchors/geometry.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256;

// A thread writes one coordinate.
__global__ void write_anchors(const __grid_constant__ AnchorGrid<float> grid, float* out) {
  for_threads(4 * grid.boxes(), [&](int64_t i) {
    const int k = static_cast<int>(i % 4), anchor = static_cast<int>(i / 4 % grid.anchors);
    const int64_t cell = i / 4 / grid.anchors;
    out[i] = grid.coordinate(anchor, k, k % 2 == 0 ? cell % grid.cells[0] : cell / grid.cells[0]);
  });
}

class Anchors final : public Kernel {
 public:
  explicit Anchors(AnchorsParams params) : params_(std::move(params)) {}

  void execute(const Call& call) const override {
    const Stream& stream = Stream::of(call, {0});
    float* out = call.outputs[0].data<float>();
    for (std::size_t level = 0; level < params_.levels.size(); ++level) {
      const AnchorGrid<float> grid = anchor_grid_of<float>(params_, call.inputs, level);
      launch(write_anchors, stream, {ceil_div(4 * grid.boxes(), threads), threads}, grid, out);
      out += 4 * grid.boxes();
    }
  }

 private:
  AnchorsParams params_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_anchors(const AnchorsParams& params) {
  return std::make_unique<cuda::Anchors>(params);
}

}  // namespace roikit
