// RoiAlignRotated on CUDA. by_samples.cuh serves the usual call. In the kernel for any other, a
// thread takes one bin of a few channels of its block's box.
#include "nodes/pooling/cuda/by_samples.cuh"
#include "nodes/pooling/cuda/kernel.cuh"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256, depth = 8, items_a_block = 1024;
// Samples that are summed in f32, which keeps their error under 10^-5. Runs are summed in f64.
constexpr int longest_run = 64;

// A thread's channels are packs of N that lie `runs` packs apart, so that neighbouring threads read
// neighbouring channels.
template <class T, int N>
class BinOfChannels {
 public:
  static constexpr int packs = depth / N;

  __device__ BinOfChannels(const PoolProblem& p, int64_t run, int64_t runs)
      : p_(p),
        first_(run * N),
        step_(runs * N),
        count_(static_cast<int>(min(ceil_div(p.channels - first_, step_), int64_t{packs}))) {}

  __device__ void pool(const RotatedGeometry& geometry, const RotatedFrame& frame, int64_t image,
                       int bin) {
    const Strides in = Strides::of(p_.layout, p_.channels, p_.map_pixels());
    const T* sources[packs];
    // A pack past the last channel reads the last one again, so that no load needs a test.
#pragma unroll
    for (int k = 0; k < packs; ++k)
      sources[k] = static_cast<const T*>(p_.x) + in.at(image, channel_of(min(k, count_ - 1)), 0);
    const auto pixel_bytes = static_cast<unsigned>(in.pixel * sizeof(T));
    double totals[depth] = {};
    int samples = 0;
    geometry.for_samples(frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
      for_corners(y, x, share, p_.pixels[axis_x], [&](int pixel, float weight) {
#pragma unroll
        for (int k = 0; k < packs; ++k) {
          const auto pack = Pack<T, N>::read(advanced(sources[k], pixel, pixel_bytes));
#pragma unroll
          for (int i = 0; i < N; ++i) sums_[k][i] = fmaf(weight, pack[i], sums_[k][i]);
        }
      });
      if (++samples % longest_run != 0) return;
      for_sums([&](int i, float& sum) {
        totals[i] += sum;
        sum = 0;
      });
    });
    if (samples >= longest_run)
      for_sums([&](int i, float& sum) { sum = static_cast<float>(totals[i] + sum); });
  }

  __device__ void fill(float value) {
    for_sums([&](int, float& sum) { sum = value; });
  }

  __device__ void store(int64_t row, int bin, int bins) const {
    const Strides out = Strides::of(p_.out_layout, p_.channels, bins);
#pragma unroll
    for (int k = 0; k < packs; ++k) {
      if (k >= count_) break;
      T* const target = static_cast<T*>(p_.y) + out.at(row, channel_of(k), bin);
      if (p_.out_layout == Layout::nspc) {
        Pack<T, N>::of(sums_[k]).store(target);
        continue;
      }
#pragma unroll
      for (int i = 0; i < N; ++i) target[i * bins] = T(sums_[k][i]);
    }
  }

 private:
  __device__ int64_t channel_of(int pack) const { return first_ + pack * step_; }

  template <class Body>
  __device__ void for_sums(Body body) {
#pragma unroll
    for (int i = 0; i < depth; ++i) body(i, sums_[i / N][i % N]);
  }

  const PoolProblem& p_;
  int64_t first_, step_;
  int count_;
  float sums_[packs][N] = {};
};

template <class T, int N>
__global__ __launch_bounds__(threads, 3) void pool_rotated(
    const __grid_constant__ PoolJob<RotatedGeometry> job, int64_t parts) {
  const PoolProblem& p = job.problem;
  const int64_t live = job.live_rows();
  const auto runs = static_cast<int>(ceil_div(p.channels, depth));
  const int bins = job.geometry.shape.bin_count();
  __shared__ RotatedFrame frame;
  __shared__ int64_t image;
  for_blocks(p.boxes * parts, [&](int64_t task) {
    const int64_t row = task / parts, first = task % parts * items_a_block;
    if (threadIdx.x == 0) {
      image = job.image_of(p.box(row), live);
      frame = job.geometry.frame(p.box(row));
    }
    __syncthreads();
    const int64_t end = min(first + items_a_block, int64_t{runs} * bins);
    for (int64_t item = first + threadIdx.x; item < end; item += threads) {
      const bool planar = p.layout == Layout::ncsp;
      const int inner = planar ? bins : runs;
      const auto outer = static_cast<int>(item / inner),
                 rest = static_cast<int>(item - int64_t{outer} * inner);
      const int bin = planar ? rest : outer;
      BinOfChannels<T, N> own(p, planar ? outer : rest, runs);
      if (image >= 0) {
        own.pool(job.geometry, frame, image, bin);
      } else {
        own.fill(job.unpooled(row, live));
      }
      own.store(row, bin, bins);
    }
  });
}

struct RotatedSampler {
  static constexpr int in_flight = 2;

  static int samples(const RotatedGeometry& geometry) {
    return geometry.sampling_ratio * geometry.sampling_ratio;
  }
  __device__ static SampleOf<float> sample(const RotatedGeometry& geometry, const Box& box, int bin,
                                           int index) {
    const RotatedFrame frame = geometry.frame(box);
    const int columns = geometry.bins[axis_x], ratio = geometry.sampling_ratio;
    return geometry.sample_at(
        frame, position_of(geometry.samples(frame, axis_y, bin / columns), index / ratio),
        position_of(geometry.samples(frame, axis_x, bin % columns), index % ratio));
  }
};

void launch_rotated(const Stream& stream, const PoolJob<RotatedGeometry>& job) {
  if (launch_by_samples<RotatedSampler>(stream, job)) return;
  const PoolProblem& p = job.problem;
  const int64_t parts =
      ceil_div(ceil_div(p.channels, depth) * job.geometry.shape.bin_count(), items_a_block);
  const Grid grid{.blocks = p.boxes * parts, .threads = threads, .most_blocks = job.most_blocks()};
  with_type(p.type, [&](auto element) {
    using T = decltype(element);
    const bool in_packs = p.layout == Layout::nspc && p.channels % full_pack<T> == 0 &&
                          is_pack_aligned(p.x) && is_pack_aligned(p.y);
    launch(in_packs ? pool_rotated<T, full_pack<T>> : pool_rotated<T, 1>, stream, grid, job, parts);
  });
}

}  // namespace
}  // namespace cuda

template <>
std::unique_ptr<Kernel> make_cuda_pool(const RotatedGeometry& geometry,
                                       const PoolSignature& signature, const std::string& label) {
  return std::make_unique<cuda::CudaPool<RotatedGeometry>>(geometry, signature, label,
                                                           cuda::launch_rotated);
}

}  // namespace roikit
