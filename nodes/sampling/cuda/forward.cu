// Deformable attention on CUDA.
#include "nodes/sampling/cuda/groups.cuh"

namespace roikit::sampling {
namespace {

template <class T>
struct alignas(16) OfCorners {
  T of[corner_count];
};

// The lanes pass their points through shared memory: two wide loads take less than eight shuffles.
template <class T, int N>
__device__ void add_points(const Job& job, const Lane& lane, const T* value, float (&sums)[N]) {
  using Pack = cuda::Pack<T, N>;
  // A spare place after each group moves the next to other banks.
  constexpr int places = most_threads + most_threads / least_group;
  __shared__ OfCorners<int32_t> all_pixels[places];
  __shared__ OfCorners<float> all_weights[places];
  const int start = threadIdx.x - lane.place + (threadIdx.x >> (__ffs(job.group_lanes) - 1));
  for (int first = 0; first < job.p.points; first += job.group_lanes) {
    const Point<float> own = lane.point(first + lane.place);
    __syncwarp();
    all_pixels[start + lane.place] = {own.pixels[0], own.pixels[1], own.pixels[2], own.pixels[3]};
    all_weights[start + lane.place] = {own.weight_of(0), own.weight_of(1), own.weight_of(2),
                                       own.weight_of(3)};
    __syncwarp();
    const int end = start + min(job.group_lanes, job.p.points - first);
    for (int next = start; next < end; next += least_group) {
#pragma unroll
      for (int k = 0; k < least_group; ++k) {
        const OfCorners<int32_t> pixels = all_pixels[next + k];
        const OfCorners<float> weights = all_weights[next + k];
#pragma unroll
        for (int i = 0; i < corner_count; ++i) {
          const Pack values = pixels.of[i] < 0 ? Pack{} : Pack::read(lane.at(value, pixels.of[i]));
#pragma unroll
          for (int c = 0; c < N; ++c) sums[c] = fmaf(weights.of[i], values[c], sums[c]);
        }
      }
    }
  }
}

template <class T, int N>
__global__ void __launch_bounds__(most_threads, 4)
    attend(const __grid_constant__ Job job, T* output) {
  const auto channels = static_cast<int>(job.p.channels);
  for_lanes(job, [&](const Lane& lane) {
    for (int first = 0; first < channels; first += job.group_lanes * N) {
      const int channel = first + lane.place * N;
      float sums[N] = {};
      // A lane past the last channel reads the first ones, and stores nothing.
      const int64_t start = lane.first_element + (channel < channels ? channel : 0);
      add_points(job, lane, static_cast<const T*>(job.p.value) + start, sums);
      if (lane.has_row && channel < channels)
        cuda::Pack<T, N>::of(sums).store(output + lane.row * channels + channel);
    }
  });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(Params params, std::string label) : params_(std::move(params)), label_(std::move(label)) {}

  void execute(const Call& call) const override {
    cuda::Stream& stream = cuda::Stream::of(call, shapes_on_host(params_, Pass::forward));
    Job job = job_for(params_, call.inputs, stream, label_);
    void* const output = call.outputs[0].data();
    const bool are_aligned = cuda::is_pack_aligned(job.p.value) && cuda::is_pack_aligned(output);
    with_pack(job.p, are_aligned, [&]<class T, int N>(T, std::integral_constant<int, N>) {
      const cuda::Grid grid = job.share_out(stream, N);
      cuda::launch(attend<T, N>, stream, grid, job, static_cast<T*>(output));
    });
  }

 private:
  Params params_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_forward(const Params& params, const std::string& label) {
  return std::make_unique<OnCuda>(params, label);
}

}  // namespace roikit::sampling
