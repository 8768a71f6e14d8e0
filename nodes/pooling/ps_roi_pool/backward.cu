// PsRoiPool's CUDA gradient. A plane has just one bin of each box, which leaves a tile little to
// do. So where a plane fits in shared memory, a warp owns it whole. Both ways give the same bits.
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

using Job = cuda::PoolJob<PsRoiPoolGeometry>;
using cuda::warp_size;
using cuda::whole_warp;

constexpr int warps = 4;
constexpr int64_t most_plane_pixels = 3000;  // of all warps, just under 48 KiB
// Every warp looks at the index of every box.
constexpr int64_t most_images = 32;

// Each lane reads one box. The warp then adds the 32 in turn, with its lanes over a bin's pixels.
__device__ void sum_plane(const Job& job, int64_t live, int64_t plane, float* sums) {
  constexpr int lanes_across = 8, lanes_down = warp_size / lanes_across;
  const PoolProblem& p = job.problem;
  const PoolShape& shape = job.geometry.shape;
  const int64_t image = plane / p.channels;
  const auto channel = static_cast<int>(plane % p.channels);
  const int bin = channel % shape.bin_count(), width = p.pixels[axis_x], lane = threadIdx.x;
  const Bin at{{bin / shape.bins[axis_x], bin % shape.bins[axis_x]}};
  const Strides strides = Strides::of(p.out_layout, p.depth, shape.bin_count());
  for (int64_t first = 0; first < live; first += warp_size) {
    // Both sides of a plane that fits are under 2^16, so two numbers share a shuffle.
    unsigned rows = 0, columns = 0;
    float along = 0, down = 0;
    if (const int64_t row = first + lane; row < live && p.batch_index(row) == image) {
      const float gradient =
          load_real(p.y, p.out_type, strides.at(row, channel / shape.bin_count(), bin));
      if (const Box box = p.box(row); job.image_of(box, live) >= 0) {
        const Window y = job.geometry.window(box, at, axis_y),
                     x = job.geometry.window(box, at, axis_x);
        rows = y.low << 16 | y.high;
        columns = length_of(y) > 0 && length_of(x) > 0 ? x.low << 16 | x.high : 0;
        along = divided(1.F, length_of(x)) * gradient;
        down = divided(1.F, length_of(y));
      }
    }
    for (unsigned left = __ballot_sync(whole_warp, columns != 0); left != 0; left &= left - 1) {
      const int from = __ffs(static_cast<int>(left)) - 1;
      const auto of_box = [&](auto value) { return __shfl_sync(whole_warp, value, from); };
      const unsigned ys = of_box(rows), xs = of_box(columns);
      const float value = of_box(along), weight = of_box(down);
#pragma unroll 1
      for (unsigned y = (ys >> 16) + lane / lanes_across; y < (ys & 0xffff); y += lanes_down) {
#pragma unroll 1
        for (unsigned x = (xs >> 16) + lane % lanes_across; x < (xs & 0xffff); x += lanes_across)
          sums[y * width + x] = fmaf(weight, value, sums[y * width + x]);
      }
      __syncwarp();
    }
  }
}

__global__ void __launch_bounds__(warps* warp_size)
    sum_planes(const __grid_constant__ Job job, int64_t turns) {
  const PoolProblem& p = job.problem;
  const int64_t live = job.live_rows();
  const auto pixels = static_cast<int>(p.map_pixels());
  float* const sums = cuda::dynamic_shared<float>() + threadIdx.y * pixels;
  cuda::for_blocks(turns, [&](int64_t turn) {
    const int64_t plane = turn * warps + threadIdx.y;
    if (plane >= p.batch * p.channels) return;
    for (int i = threadIdx.x; i < pixels; i += warp_size) sums[i] = 0;
    __syncwarp();
    sum_plane(job, live, plane, sums);
    cuda::with_type(p.type, [&](auto element) {
      using T = decltype(element);
      T* const out = const_cast<T*>(static_cast<const T*>(p.x)) + plane * pixels;
#pragma unroll 4
      for (int i = threadIdx.x; i < pixels; i += warp_size) out[i] = T(sums[i]);
    });
  });
}

class ByPlanesOrTiles final
    : public cuda::CudaBackward<cuda::SeparableWeigher<PsRoiPoolGeometry, Bounds>> {
 public:
  using CudaBackward::CudaBackward;

  void execute(const Call& call) const override {
    const PoolProblem p = problem_of(call, 0, nullptr);
    if (p.layout != Layout::ncsp || p.map_pixels() > most_plane_pixels || p.batch > most_images ||
        p.batch == 0)
      return CudaBackward::execute(call);
    cuda::Stream& stream = cuda::Stream::of(call, {call.inputs.size() - 1});
    stream.report_as(label_);
    const Job job{levels_[0], p, stream.fault_record()};
    const int64_t turns = ceil_div(p.batch * p.channels, warps);
    cuda::launch(sum_planes, stream,
                 {turns, dim3(warp_size, warps),
                  static_cast<int>(warps * p.map_pixels() * sizeof(float)), job.most_blocks()},
                 job, turns);
  }
};

}  // namespace

template <>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<PsRoiPoolGeometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label) {
  return std::make_unique<ByPlanesOrTiles>(levels, signature, label);
}

}  // namespace roikit
