// YoloBox's CUDA kernel. A block decodes a warp's worth of cells, and then writes their scores.
#include "nodes/decoding/yolo_box/geometry.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256;

template <class T>
__global__ void decode_cells(const __grid_constant__ YoloGrid g, int64_t tiles) {
  __shared__ float confs[warp_size];
  __shared__ bool passed[warp_size];
  for_blocks(g.images * g.anchor_count * tiles, [&](int64_t turn) {
    const int64_t image = turn / tiles / g.anchor_count;
    const auto anchor = static_cast<int>(turn / tiles % g.anchor_count),
               first = static_cast<int>(turn % tiles * warp_size);
    const int count = min(warp_size, g.pixels() - first), me = threadIdx.x;
    if (me < count) passed[me] = g.decode(image, anchor, first + me, confs[me]);
    __syncthreads();
    float* scores = g.scores + (turn / tiles * g.pixels() + first) * g.classes;
    const T* logits =
        static_cast<const T*>(g.x.data) + g.strides.at(image, g.first_channel(anchor) + 5, first);
    // A call is over in a few loads' time, so several are in flight at once.
    constexpr int batch = 5;
    for (int start = me; start < count * g.classes; start += batch * threads) {
      float values[batch];
      int cells[batch];
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        const int i = min(start + k * threads, count * g.classes - 1);
        cells[k] = i / g.classes;
        const T* logit = logits + g.strides.at(0, i - cells[k] * g.classes, cells[k]);
        values[k] = passed[cells[k]] ? static_cast<float>(read_only(logit)) : 0;
      }
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        if (start + k * threads < count * g.classes)
          scores[start + k * threads] =
              passed[cells[k]] ? confs[cells[k]] / (1 + expf(-values[k])) : 0;
      }
    }
  });
}

class Boxes final : public Kernel {
 public:
  explicit Boxes(YoloBoxParams params) : params_(std::move(params)) {}

  void execute(const Call& call) const override {
    const YoloGrid g = grid_of(params_, call.inputs, call.outputs);
    const int64_t tiles = ceil_div(g.pixels(), warp_size);
    with_type(g.x.type, [&](auto element) {
      launch(decode_cells<decltype(element)>, Stream::of(call),
             {g.images * g.anchor_count * tiles, threads}, g, tiles);
    });
  }

 private:
  YoloBoxParams params_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_yolo_box(const YoloBoxParams& params) {
  return std::make_unique<cuda::Boxes>(params);
}

}  // namespace roikit
