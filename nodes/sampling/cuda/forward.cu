// Deformable attention on CUDA.
#include "nodes/sampling/cuda/groups.cuh"

namespace roikit::sampling {
namespace {

template <class T, int N>
__device__ void add_points(const Job& job, const Lane& lane, const T* pixels, bool has_channels,
                           float (&sums)[N]) {
  using Pack = cuda::Pack<T, N>;
  for (int first = 0; first < job.p.points; first += job.group_lanes) {
    const Point<float> own = lane.point(first + lane.place);
    const int count = min(job.group_lanes, job.p.points - first);
    for (int next = 0; next < count; next += least_group) {
#pragma unroll
      for (int i = 0; i < least_group * corner_count; ++i) {
        const Corner corner = lane.corner_of(next + i / corner_count, own, i % corner_count);
        const Pack values = has_channels && corner.pixel != off_the_map
                                ? Pack::read(lane.at(pixels, corner.pixel))
                                : Pack{};
#pragma unroll
        for (int c = 0; c < N; ++c) sums[c] = fmaf(corner.weight, values[c], sums[c]);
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
      add_points(job, lane, static_cast<const T*>(job.p.value) + lane.first_element + channel,
                 channel < channels, sums);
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
