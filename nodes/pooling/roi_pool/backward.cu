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
// The copies of a band fill 40 KiB, so that several blocks share a multiprocessor.
constexpr int64_t longest_band = 2560;

struct Job {
  PoolJob<RoiPoolGeometry> pool;  // its `y` is planar
  Places places;
  Reaches reaches;
  int band;
  int64_t bands;
  int* has_recorded;  // a bad place, in this call
};

// Only if there are several bands: a block finds the range of one box's places. A bad one counts as
// pixel 0, so that the first band meets it.
constexpr int looking_threads = 512;
__global__ void __launch_bounds__(looking_threads) find_ranges(const __grid_constant__ Job job) {
  __shared__ Window range;
  const int64_t pixels = job.pool.problem.map_pixels();
  for_blocks(job.pool.problem.boxes, [&](int64_t row) {
    Window own{INT32_MAX, 0};
    if (threadIdx.x == 0) range = own;
    __syncthreads();
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < job.places.of_a_box; i += looking_threads) {
      const int64_t place = job.places.at(row, i);
      const int pixel = place >= 0 && place < pixels ? static_cast<int>(place) : 0;
      if (place != -1) own = {min(own.low, pixel), max(own.high, pixel + 1)};
    }
    atomicMin(&range.low, own.low);
    atomicMax(&range.high, own.high);
    __syncthreads();
    if (threadIdx.x == 0) job.reaches.of_entries[row].on[0] = range;
  });
}

// A box's Reach has the range of its places as its rows.
__global__ void __launch_bounds__(threads) file_boxes(const __grid_constant__ Job job) {
  const PoolProblem& p = job.pool.problem;
  const int64_t live = job.pool.live_rows();
  for_threads(round_up(p.boxes, warp_size), [&](int64_t row) {
    if (row == 0) *job.has_recorded = 0;
    const int64_t image = row < p.boxes ? job.pool.image_of(p.box(row), live) : -1;
    const Window range =
        job.bands > 1 && image >= 0 ? job.reaches.of_entries[row].on[0] : Window{0, job.band};
    job.reaches.write(row, Reach::of(image, 0, range, {0, 1}));
  });
}

// Sums the gradients of the lanes that share a pixel, and says whether this lane is the lowest of
// them, which then has the sum. It has no branch, so that several calls can overlap.
__device__ bool join_alike(bool is_own, int pixel, float& gradient) {
  const int lane = threadIdx.x % warp_size;
  // Comparing bit by bit is several times as fast as the instruction that finds equal values.
  unsigned alike = __ballot_sync(whole_warp, is_own);
#pragma unroll
  for (int bit = 1; bit < longest_band; bit *= 2) {
    const unsigned have_it = __ballot_sync(whole_warp, (pixel & bit) != 0);
    alike &= (pixel & bit) != 0 ? have_it : ~have_it;
  }
  // Each lane points to the next of its kind. It takes that one's sum, and then its pointer.
  int next = __ffs(static_cast<int>(alike & ~1U << lane)) - 1;
#pragma unroll
  for (int joined = 1; joined < warp_size; joined *= 2) {
    const float more = __shfl_sync(whole_warp, gradient, next);
    const int further = __shfl_sync(whole_warp, next, next);
    gradient += next < 0 ? 0 : more;
    next = next < 0 ? next : further;
  }
  return is_own && alike % (1U << lane) == 0;
}

// The bins of the boxes in `rows` follow one another, and the block's threads take them in turn.
template <class T, class Integer>
__device__ void add_boxes(const Job& job, const int* rows, int count, int64_t channel, Window band,
                          float* sums) {
  constexpr int together = 8;  // loads in flight
  const PoolProblem& p = job.pool.problem;
  const int bins = job.pool.geometry.shape.bin_count();
  const int box_step = threads / bins, bin_step = threads % bins;
  const T* const y = static_cast<const T*>(p.y) + channel * bins;
  const Integer* const argmax = static_cast<const Integer*>(job.places.data) + channel * bins;
  const auto pixels = static_cast<Integer>(p.map_pixels());
  int box = threadIdx.x / bins, bin = threadIdx.x % bins;
  while (__any_sync(whole_warp, box < count)) {
    Integer places[together];
    Pack<T, 1> gradients[together];
    int own_rows[together];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      own_rows[i] = rows[min(box, count - 1)];
      const int64_t at = own_rows[i] * job.places.of_a_box + bin;
      places[i] = box < count ? __ldg(argmax + at) : -1;
      gradients[i] = Pack<T, 1>::read(y + at);
      bin += bin_step;
      box += box_step + (bin >= bins ? 1 : 0);
      bin -= bin >= bins ? bins : 0;
    }
#pragma unroll
    for (int i = 0; i < together; ++i) {
      if ((places[i] < -1 || places[i] >= pixels) && atomicExch(job.has_recorded, 1) == 0)
        job.pool.faults.write({Fault::argmax, own_rows[i], places[i], pixels});
    }
    float joined[together];
    bool adds[together];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      joined[i] = gradients[i][0];
      adds[i] = join_alike(places[i] >= band.low && places[i] < band.high,
                           static_cast<int>(places[i]) - band.low, joined[i]);
    }
#pragma unroll
    for (int i = 0; i < together; ++i) {
      if (adds[i]) sums[places[i] - band.low] += joined[i];
      __syncwarp();
    }
  }
}

template <class T>
__global__ void __launch_bounds__(threads)
    sum_bands(const __grid_constant__ Job job, int64_t turns) {
  __shared__ int rows[Filing::most_in_a_step];
  const PoolProblem& p = job.pool.problem;
  float* const copies = dynamic_shared<float>();
  float* const own_copy = copies + threadIdx.x / warp_size * job.band;
  const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
  for_blocks(turns, [&](int64_t turn) {
    const int64_t channel = turn % p.channels, image = turn / p.channels / job.bands;
    const int64_t first = turn / p.channels % job.bands * job.band;
    const Window band{static_cast<int>(first),
                      static_cast<int>(min(first + job.band, p.map_pixels()))};
    for (int i = threadIdx.x; i < warps * job.band; i += threads) copies[i] = 0;
    Filing filing(job.reaches, Reach::of(image, 0, band, {0, 1}), 0, p.boxes);
    for (int found = filing.step(); found >= 0; found = filing.step()) {
      if (found == 0) continue;
      __syncthreads();
      for (int i = threadIdx.x; i < round_up(found, warp_size); i += threads)
        rows[i] = static_cast<int>(filing.entry(i));
      __syncthreads();
      if (job.places.type == DataType::i32) {
        add_boxes<T, int32_t>(job, rows, found, channel, band, own_copy);
      } else {
        add_boxes<T, int64_t>(job, rows, found, channel, band, own_copy);
      }
    }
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
    carver.take<int>(1);
    lay_out(carver, inputs[0]);
    return carver.used();
  }

  void execute(const Call& call) const override {
    Stream& stream = Stream::of(call, {call.inputs.size() - 1});
    stream.report_as(label_);
    PoolProblem p = problem_of(call, 0, nullptr);
    Carver carver(call.scratch);
    int* const has_recorded = carver.take<int>(1);
    const auto [reaches, grad_y] = lay_out(carver, call.inputs[0]);
    if (grad_y.data() != p.y) enqueue_reorder(stream, call.inputs[0], grad_y);
    p.y = grad_y.data();
    const int64_t bands = ceil_div(p.map_pixels(), longest_band);
    const Job job{.pool = {geometry_, p, stream.fault_record()},
                  .places = Places(call.inputs),
                  .reaches = reaches,
                  .band = static_cast<int>(ceil_div(p.map_pixels(), bands)),
                  .bands = bands,
                  .has_recorded = has_recorded};
    if (bands > 1) launch(find_ranges, stream, {p.boxes, looking_threads}, job);
    launch(file_boxes, stream, {ceil_div(p.boxes, threads), threads, 0, job.pool.most_blocks()},
           job);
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
