// RoiPool's CUDA gradient, with no atomics. A block owns a band of pixels of one plane. Each of its
// warps adds a share of the boxes into a copy of its own, and the copies are then summed in order.
#include "nodes/pooling/backward/filing.cuh"
#include "nodes/pooling/backward/node.hpp"
#include "nodes/pooling/roi_pool/geometry.hpp"
#include "runtime/cuda/reorder.hpp"

namespace roikit {
namespace cuda {
namespace {

constexpr int warps = 4, threads = warps * warp_size;
// The copies of a band fill 40 KiB, so that five blocks share a multiprocessor.
constexpr int64_t longest_band = 2560;

struct Job {
  PoolJob<RoiPoolGeometry> pool;  // its `y` is planar
  Places places;
  Reaches reaches;
  int band;
  int64_t bands;
};

// A block looks at one box's places. Its Reach has their range as its rows.
constexpr int looking_threads = 512;
__global__ void __launch_bounds__(looking_threads) file_boxes(const __grid_constant__ Job job) {
  __shared__ Window range;
  __shared__ int has_recorded;
  const PoolProblem& p = job.pool.problem;
  const int64_t live = job.pool.live_rows(), pixels = p.map_pixels();
  for_blocks(p.boxes, [&](int64_t row) {
    const int64_t image = job.pool.image_of(p.box(row), live);
    if (threadIdx.x == 0) range = {INT32_MAX, 0};
    if (threadIdx.x == 0) has_recorded = 0;
    __syncthreads();
    Window own{INT32_MAX, 0};
    int64_t bad = -1;
    const int64_t count = image < 0 ? 0 : job.places.of_a_box;
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < count; i += looking_threads) {
      const int64_t place = job.places.at(row, i);
      if (place >= 0 && place < pixels) {
        own = {min(own.low, static_cast<int>(place)), max(own.high, static_cast<int>(place) + 1)};
      } else if (place != -1) {
        bad = place;
      }
    }
    if (bad != -1 && atomicExch(&has_recorded, 1) == 0)
      job.pool.faults.write({Fault::argmax, row, bad, pixels});
    atomicMin(&range.low, own.low);
    atomicMax(&range.high, own.high);
    __syncthreads();
    if (threadIdx.x == 0) job.reaches.of_entries[row] = Reach::of(image, 0, range, {0, 1});
  });
}

__global__ void __launch_bounds__(threads) join_runs(const Reaches reaches, int64_t boxes) {
  for_threads(round_up(boxes, warp_size), [&](int64_t row) {
    reaches.write(row, row < boxes ? reaches.of_entries[row] : Reach::nowhere());
  });
}

// Lanes that share a pixel take turns, lowest first. A pixel of -1 is none.
__device__ void add_in_order(float* sums, int pixel, float gradient) {
  const unsigned before = (1U << threadIdx.x % warp_size) - 1;
  const unsigned alike = __match_any_sync(whole_warp, pixel);
  for (int wait = pixel < 0 ? -1 : __popc(alike & before); __any_sync(whole_warp, wait >= 0);
       --wait) {
    if (wait == 0) sums[pixel] += gradient;
    __syncwarp();
  }
}

template <class T>
__device__ void add_boxes(const Job& job, Filing& filing, int64_t channel, Window band,
                          float* sums) {
  // So many loads are in flight together.
  constexpr int boxes_at_once = 6, steps_at_once = 2;
  const int bins = job.pool.geometry.shape.bin_count(), lane = threadIdx.x % warp_size;
  const T* const y = static_cast<const T*>(job.pool.problem.y);
  while (true) {
    int64_t rows[boxes_at_once];
#pragma unroll
    for (int64_t& row : rows) row = filing.next();
    if (rows[0] < 0) return;
    for (int first = 0; first < bins; first += steps_at_once * warp_size) {
      int64_t places[boxes_at_once * steps_at_once];
      Pack<T, 1> gradients[boxes_at_once * steps_at_once];
#pragma unroll
      for (int i = 0; i < boxes_at_once * steps_at_once; ++i) {
        const int64_t row = rows[i / steps_at_once];
        const int bin = first + i % steps_at_once * warp_size + lane;
        places[i] = -1;
        if (row < 0 || bin >= bins) continue;
        places[i] = job.places.at(row, channel * bins + bin);
        gradients[i] = Pack<T, 1>::read(y + row * job.places.of_a_box + channel * bins + bin);
      }
#pragma unroll
      for (int i = 0; i < boxes_at_once * steps_at_once; ++i) {
        const bool is_own = places[i] >= band.low && places[i] < band.high;
        add_in_order(sums, is_own ? static_cast<int>(places[i]) - band.low : -1, gradients[i][0]);
      }
    }
  }
}

template <class T>
__global__ void __launch_bounds__(threads)
    sum_bands(const __grid_constant__ Job job, int64_t turns) {
  const PoolProblem& p = job.pool.problem;
  float* const copies = dynamic_shared<float>();
  const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
  for_blocks(turns, [&](int64_t turn) {
    const int64_t channel = turn % p.channels, image = turn / p.channels / job.bands;
    const int64_t first = turn / p.channels % job.bands * job.band;
    const Window band{static_cast<int>(first),
                      static_cast<int>(min(first + job.band, p.map_pixels()))};
    for (int i = threadIdx.x; i < warps * job.band; i += threads) copies[i] = 0;
    __syncthreads();
    const int warp = threadIdx.x / warp_size;
    Filing filing(job.reaches, Reach::of(image, 0, band, {0, 1}), warp * p.boxes / warps,
                  (warp + 1) * p.boxes / warps);
    add_boxes<T>(job, filing, channel, band, copies + warp * job.band);
    __syncthreads();
    for (int i = threadIdx.x; i < length_of(band); i += threads) {
      float sum = 0;
      for (int copy = 0; copy < warps; ++copy) sum += copies[copy * job.band + i];
      const_cast<T*>(static_cast<const T*>(p.x))[strides.at(image, channel, first + i)] = T(sum);
    }
  });
}

class ByArgmax final : public BackwardKernel {
 public:
  ByArgmax(const RoiPoolGeometry& geometry, const BackwardSignature& signature, std::string label)
      : BackwardKernel(signature), geometry_(geometry), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    lay_out(carver, inputs[0]);
    return carver.used();
  }

  void execute(const Call& call) const override {
    Stream& stream = Stream::of(call, call.inputs.size() - 1);
    stream.report_as(label_);
    PoolProblem p = problem_of(call, 0, nullptr);
    Carver carver(call.scratch);
    const auto [reaches, grad_y] = lay_out(carver, call.inputs[0]);
    if (grad_y.data() != p.y) enqueue_reorder(stream, call.inputs[0], grad_y);
    p.y = grad_y.data();
    const int64_t bands = ceil_div(p.map_pixels(), longest_band);
    const Job job{.pool = {geometry_, p, stream.fault_record()},
                  .places = Places(call.inputs),
                  .reaches = reaches,
                  .band = static_cast<int>(ceil_div(p.map_pixels(), bands)),
                  .bands = bands};
    launch(file_boxes, stream, {p.boxes, looking_threads, 0, job.pool.most_blocks()}, job);
    launch(join_runs, stream, {ceil_div(p.boxes, threads), threads}, job.reaches, p.boxes);
    const int64_t turns = p.batch * bands * p.channels;
    with_type(p.type, [&](auto element) {
      launch(sum_bands<decltype(element)>, stream,
             {turns, threads, static_cast<int>(warps * job.band * sizeof(float))}, job, turns);
    });
  }

 private:
  // The second is grad_y in planes, as `argmax` is. One with its channels last is turned in
  // scratch.
  static std::pair<Reaches, TensorView> lay_out(Carver& carver, const TensorView& grad_y) {
    const Reaches reaches = Reaches::lay_out(carver, grad_y.shape()[0]);
    if (grad_y.layout() == Layout::ncsp) return {reaches, grad_y};
    return {reaches, TensorView(carver.take<std::byte>(static_cast<int64_t>(grad_y.desc().bytes())),
                                {grad_y.shape(), grad_y.type()})};
  }

  RoiPoolGeometry geometry_;
  std::string label_;
};

}  // namespace
}  // namespace cuda

template <>
std::unique_ptr<Kernel> make_cuda_backward(const std::vector<RoiPoolGeometry>& levels,
                                           const BackwardSignature& signature,
                                           const std::string& label) {
  return std::make_unique<cuda::ByArgmax>(levels[0], signature, label);
}

}  // namespace roikit
