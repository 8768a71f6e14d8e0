// The gradient of deformable attention on CUDA. That of `value` is added up by atomics.
#include "base/carver.hpp"
#include "nodes/sampling/cuda/groups.cuh"

namespace roikit::sampling {
namespace {

using Integer = unsigned long long;  // the type of CUDA's atomics

struct Corner {
  int32_t pixel;
  float weight;
};

// Where the gradient of `value` is added up.
struct Totals {
  // With integers, these take only the terms that are not finite, whose sum has no order either.
  float* floats;
  // Null for Sums::floats. Within a head, the channels that lanes add at once lie together.
  Integer* integers;
  // The bits of the largest finite magnitude in the output's gradient, and in the weights.
  unsigned* largest;
  int term_bits;  // a sum has fewer than 2^term_bits terms

  // A term times 2^shift is rounded to an integer. It is as large as lets no sum overflow.
  __device__ int shift() const {
    int of_gradient = 0, of_weight = 0;
    frexpf(__uint_as_float(largest[0]), &of_gradient);
    frexpf(__uint_as_float(largest[1]), &of_weight);
    constexpr int bits = 62, most = 2 * 126;  // it is applied as two factors
    return min(bits - term_bits - of_gradient - of_weight, most);
  }
};

__global__ void find_largest(const Reals values, int64_t count, unsigned* largest) {
  unsigned bits = 0;
  cuda::for_threads(count, [&](int64_t i) {
    if (const float size = fabsf(values[i]); size < INFINITY)
      bits = max(bits, __float_as_uint(size));
  });
  for (int step = cuda::warp_size / 2; step > 0; step /= 2)
    bits = max(bits, __shfl_xor_sync(cuda::whole_warp, bits, step));
  if (threadIdx.x % cuda::warp_size == 0) atomicMax(largest, bits);
}

template <int N>
__device__ void add_floats(float* to, const float (&terms)[N]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if constexpr (N % 4 == 0) {
#pragma unroll
    for (int c = 0; c < N; c += 4)
      atomicAdd(reinterpret_cast<float4*>(to + c),
                {terms[c], terms[c + 1], terms[c + 2], terms[c + 3]});
  } else
#endif
  {
#pragma unroll
    for (int c = 0; c < N; ++c) atomicAdd(to + c, terms[c]);
  }
}

// A lane's N channels of the totals.
template <int N, Sums sums>
class Adder {
 public:
  __device__ Adder(const Totals& totals, const Lane& lane, int channel, int channels)
      : lane_(lane), floats_(totals.floats + lane.first_element + channel), step_(channels / N) {
    if constexpr (sums == Sums::fixed_point) {
      integers_ = totals.integers + lane.first_element + channel / N;
      const int shift = totals.shift();
      factors_ = {ldexpf(1, shift / 2), ldexpf(1, shift - shift / 2)};
    }
  }

  __device__ void add(int32_t pixel, const float (&terms)[N]) const {
    if constexpr (sums == Sums::floats) {
      add_floats(lane_.at(floats_, pixel), terms);
    } else {
#pragma unroll
      for (int c = 0; c < N; ++c) {
        if (isfinite(terms[c])) {
          atomicAdd(lane_.at(integers_, pixel) + c * step_,
                    static_cast<Integer>(__float2ll_rn(terms[c] * factors_.x * factors_.y)));
        } else {
          atomicAdd(lane_.at(floats_, pixel) + c, terms[c]);
        }
      }
    }
  }

 private:
  const Lane& lane_;
  float* floats_;
  int step_;
  Integer* integers_ = nullptr;
  float2 factors_{};
};

// Takes `count` points, of which each lane has one, through the group's next channels. Each lane
// adds to the dots of its own point.
template <class T, int N, Sums sums>
__device__ void take_channels(const Job& job, const Lane& lane, const Point<float>& own, int count,
                              int channel, const T* gradient, const Totals& totals,
                              float (&dots)[corner_count]) {
  using Pack = cuda::Pack<T, N>;
  const auto channels = static_cast<int>(job.p.channels);
  const bool has_channels = lane.has_row && channel < channels;
  const Pack g = has_channels ? Pack::read(gradient + lane.row * channels + channel) : Pack{};
  const T* const pixels = static_cast<const T*>(job.p.value) + lane.first_element + channel;
  const Adder<N, sums> adder(totals, lane, channel, channels);
  for (int owner = 0; owner < count; ++owner) {
    Corner corners[corner_count];
    Pack values[corner_count];
#pragma unroll
    for (int i = 0; i < corner_count; ++i) {
      corners[i] = {__shfl_sync(cuda::whole_warp, own.pixels[i], owner, job.group_lanes),
                    __shfl_sync(cuda::whole_warp, own.weight_of(i), owner, job.group_lanes)};
      if (!has_channels) corners[i].pixel = off_the_map;
      values[i] =
          corners[i].pixel == off_the_map ? Pack{} : Pack::read(lane.at(pixels, corners[i].pixel));
    }
#pragma unroll
    for (int i = 0; i < corner_count; ++i) {
      float terms[N], dot = 0;
#pragma unroll
      for (int c = 0; c < N; ++c) {
        terms[c] = corners[i].weight * g[c];
        dot = fmaf(g[c], values[i][c], dot);
      }
      if (corners[i].pixel != off_the_map) adder.add(corners[i].pixel, terms);
      for (int step = job.group_lanes / 2; step > 0; step /= 2)
        dot += __shfl_xor_sync(cuda::whole_warp, dot, step);
      if (owner == lane.place) dots[i] += dot;
    }
  }
}

template <class T, int N, Sums sums>
__global__ void __launch_bounds__(most_threads)
    scatter(const __grid_constant__ Job job, const GradientTensors gradients, const Totals totals) {
  const Problem& p = job.p;
  for_lanes(job, [&](const Lane& lane) {
    for (int first = 0; first < p.points; first += job.group_lanes) {
      const int k = first + lane.place;
      const Point<float> own = lane.point(k);
      float dots[corner_count] = {};
      for (int start = 0; start < p.channels; start += job.group_lanes * N) {
        take_channels<T, N, sums>(job, lane, own, min(job.group_lanes, p.points - first),
                                  start + lane.place * N,
                                  static_cast<const T*>(gradients.of_output), totals, dots);
      }
      if (lane.has_point(k)) gradients.store(p, lane.row * p.points + k, own.gradients(dots));
    }
  });
}

template <class T, int N>
__global__ void finish(const Totals totals, int64_t count, int channels, T* output) {
  const int shift = totals.integers == nullptr ? 0 : totals.shift();
  cuda::for_threads(count, [&](int64_t i) {
    float total = totals.floats[i];
    if (totals.integers != nullptr) {
      const auto channel = static_cast<int>(i % channels);
      const Integer sum = totals.integers[i - channel + channel % N * (channels / N) + channel / N];
      total += ldexpf(static_cast<float>(static_cast<long long>(sum)), -shift);
    }
    output[i] = T(total);
  });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(Params params, Sums sums, std::string label)
      : params_(std::move(params)), sums_(sums), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    totals_in(carver, inputs[1]);
    return carver.used();
  }

  void execute(const Call& call) const override {
    cuda::Stream& stream = cuda::Stream::of(call, shapes_on_host(params_, Pass::backward));
    Job job = job_for(params_, after_the_gradient(call.inputs), stream, label_);
    const Problem& p = job.p;
    const GradientTensors gradients = GradientTensors::of(call);
    const int64_t count = p.element_of(p.images, 0, 0);
    Carver carver(call.scratch);
    Totals totals = totals_in(carver, call.inputs[1]);
    clear(stream, call.scratch, carver.used());
    if (p.type == DataType::f32) {
      totals.floats = static_cast<float*>(gradients.of_value);
      clear(stream, totals.floats, count * sizeof(float));
    }
    if (sums_ == Sums::fixed_point) {
      totals.term_bits = std::bit_width(static_cast<std::uint64_t>(p.queries * p.points));
      const int64_t outputs = p.rows() * p.channels, points = p.rows() * p.points;
      cuda::launch(find_largest, stream, over(stream, outputs), Reals{gradients.of_output, p.type},
                   outputs, totals.largest);
      cuda::launch(find_largest, stream, over(stream, points), p.weights, points,
                   totals.largest + 1);
    }
    const bool are_aligned = cuda::is_pack_aligned(p.value) &&
                             cuda::is_pack_aligned(gradients.of_output) &&
                             cuda::is_pack_aligned(totals.floats);
    with_pack(p, are_aligned, [&]<class T, int N>(T, std::integral_constant<int, N>) {
      const cuda::Grid grid = job.share_out(stream, N);
      cuda::launch(
          sums_ == Sums::floats ? scatter<T, N, Sums::floats> : scatter<T, N, Sums::fixed_point>,
          stream, grid, job, gradients, totals);
      if (sums_ == Sums::floats && p.type == DataType::f32) return;
      cuda::launch(finish<T, N>, stream, over(stream, count), totals, count,
                   static_cast<int>(p.channels), static_cast<T*>(gradients.of_value));
    });
  }

 private:
  // f32 totals are added up in the output itself.
  Totals totals_in(Carver& carver, const TensorView& value) const {
    const int64_t count = value.shape().elements();
    Totals totals{};
    if (value.type() != DataType::f32) totals.floats = carver.take<float>(count);
    if (sums_ == Sums::fixed_point) {
      totals.integers = carver.take<Integer>(count);
      totals.largest = carver.take<unsigned>(2);
    }
    return totals;
  }

  static void clear(const cuda::Stream& stream, void* memory, std::size_t bytes) {
    if (bytes > 0)
      cuda::check(cudaMemsetAsync(memory, 0, bytes, stream.handle()), "cudaMemsetAsync");
  }

  // Enough blocks to fill the GPU once.
  static cuda::Grid over(const cuda::Stream& stream, int64_t items) {
    return {.blocks = ceil_div(items, most_threads),
            .threads = most_threads,
            .most_blocks = int64_t{8} * stream.multiprocessors()};
  }

  Params params_;
  Sums sums_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_backward(const Params& params, Sums sums,
                                           const std::string& label) {
  return std::make_unique<OnCuda>(params, sums, label);
}

}  // namespace roikit::sampling
