// RoiPool with `argmax` on CUDA. A block takes some channels of a run of a box's bins. A warp
// searches one bin at a time with a lane for each channel, so all its lanes take the same steps.
// The results wait in shared memory, from where they are written along the bins.
#include "nodes/pooling/cuda/job.cuh"
#include "nodes/pooling/roi_pool/argmax.hpp"
#include "runtime/cuda/reorder.hpp"

namespace roikit {
namespace cuda {
namespace {

constexpr int warps = 8, channels_a_lane = 2, block_channels = channels_a_lane * warp_size;
constexpr int block_bins = 64;

using Job = PoolJob<RoiPoolGeometry>;

// A spare column keeps the lanes of a warp in different banks, whichever way it walks.
struct Results {
  float values[block_channels][block_bins + 1];
  int places[block_channels][block_bins + 1];
  Window rows[block_bins], columns[block_bins];
};

template <class T>
__device__ void search_bin(const Job& job, const T* image, int first_channel, int bin,
                           Results& results) {
  const PoolProblem& p = job.problem;
  const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
  const Window rows = results.rows[bin], columns = results.columns[bin];
  const bool is_empty = length_of(rows) == 0 || length_of(columns) == 0;
  const T* planes[channels_a_lane];
  float best[channels_a_lane];
  int places[channels_a_lane];
#pragma unroll
  for (int i = 0; i < channels_a_lane; ++i) {
    const int64_t channel = first_channel + i * warp_size + threadIdx.x;
    planes[i] = image + min(channel, p.channels - 1) * strides.block;
    best[i] = is_empty ? 0 : job.geometry.shape.lowest;
    places[i] = -1;
  }
  const auto pixel_bytes = static_cast<unsigned>(strides.pixel * sizeof(T));
  for (int y = rows.low; y < rows.high; ++y) {
    const int start = y * p.pixels[axis_x];
#pragma unroll 4
    for (int place = start + columns.low; place < start + columns.high; ++place) {
#pragma unroll
      for (int i = 0; i < channels_a_lane; ++i) {
        const float value = Pack<T, 1>::read(advanced(planes[i], place, pixel_bytes))[0];
        places[i] = value > best[i] ? place : places[i];
        best[i] = value > best[i] ? value : best[i];
      }
    }
  }
#pragma unroll
  for (int i = 0; i < channels_a_lane; ++i) {
    results.values[i * warp_size + threadIdx.x][bin] = best[i];
    results.places[i * warp_size + threadIdx.x][bin] = places[i];
  }
}

template <class T>
__global__ void __launch_bounds__(warps* warp_size)
    pool_with_argmax(const __grid_constant__ Job job, int32_t* places, int64_t turns) {
  __shared__ Results results;
  const PoolProblem& p = job.problem;
  const int all_bins = job.geometry.shape.bin_count(), columns = job.geometry.shape.bins[axis_x];
  const int64_t runs = ceil_div(all_bins, block_bins), slabs = ceil_div(p.depth, block_channels);
  const int64_t live = job.live_rows();
  for_blocks(turns, [&](int64_t turn) {
    const int64_t row = turn / (runs * slabs);
    const auto first_channel = static_cast<int>(turn / runs % slabs * block_channels);
    const auto first_bin = static_cast<int>(turn % runs * block_bins);
    const int bins = min(block_bins, all_bins - first_bin);
    const int channels = min(block_channels, static_cast<int>(p.depth) - first_channel);
    const Box box = p.box(row);
    const int64_t image = job.image_of(box, live);
    if (const int bin = thread_rank(); bin < bins && image >= 0) {
      const Bin at{{(first_bin + bin) / columns, (first_bin + bin) % columns}};
      results.rows[bin] = job.geometry.window(box, at, axis_y);
      results.columns[bin] = job.geometry.window(box, at, axis_x);
    }
    __syncthreads();
    for (int bin = threadIdx.y; bin < bins && image >= 0; bin += warps) {
      const T* const x = static_cast<const T*>(p.x) + image * p.channels * p.map_pixels();
      search_bin(job, x, first_channel, bin, results);
    }
    __syncthreads();
    const float unpooled = image < 0 ? job.unpooled(row, live) : 0;
    const auto value = [&](int c, int bin) {
      return T(image < 0 ? unpooled : results.values[c][bin]);
    };
    T* const y = static_cast<T*>(p.y) + row * p.depth * all_bins;
    for (int c = threadIdx.y; c < channels; c += warps) {
      const int64_t start = int64_t{first_channel + c} * all_bins + first_bin;
      for (int bin = threadIdx.x; bin < bins; bin += warp_size) {
        places[row * p.depth * all_bins + start + bin] = image < 0 ? -1 : results.places[c][bin];
        if (p.out_layout == Layout::ncsp) y[start + bin] = value(c, bin);
      }
    }
    for (int bin = threadIdx.y; bin < bins && p.out_layout == Layout::nspc; bin += warps) {
      for (int c = threadIdx.x; c < channels; c += warp_size)
        y[(first_bin + bin) * p.depth + first_channel + c] = value(c, bin);
    }
  });
}

class CudaArgmax final : public Kernel {
 public:
  explicit CudaArgmax(ArgmaxDefinition definition) : d_(std::move(definition)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    const PoolProblem p = d_.signature.problem(inputs);
    return std::min(p.batch * p.map_pixels(), most_packed_pixels(p)) * p.channels * size_of(p.type);
  }

  void execute(const Call& call) const override {
    Stream& stream = Stream::of(call);
    PoolProblem p = d_.signature.problem(call.inputs, call.outputs);
    if (p.boxes == 0) return;
    if (p.batch * p.map_pixels() <= most_packed_pixels(p)) {
      enqueue_reorder(stream, call.inputs[0],
                      {call.scratch, {call.inputs[0].shape(), p.type, Layout::nspc}});
      p.x = call.scratch;
      p.layout = Layout::nspc;
    }
    stream.report_as(d_.label);
    const Job job{d_.in_f32, p, stream.fault_record()};
    const int64_t turns = p.boxes * ceil_div(p.depth, block_channels) *
                          ceil_div(d_.signature.shape.bin_count(), block_bins);
    with_type(p.type, [&](auto element) {
      launch(pool_with_argmax<decltype(element)>, stream,
             {turns, dim3(warp_size, warps), 0, job.most_blocks()}, job,
             call.outputs[1].data<int32_t>(), turns);
    });
  }

 private:
  // A planar map is first turned channels-last, unless it has many more pixels than there are bins.
  int64_t most_packed_pixels(const PoolProblem& p) const {
    constexpr int64_t pixels_a_bin = 8;
    return p.layout == Layout::ncsp ? pixels_a_bin * p.boxes * d_.signature.shape.bin_count() : 0;
  }

  ArgmaxDefinition d_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_argmax(const ArgmaxDefinition& definition) {
  return std::make_unique<cuda::CudaArgmax>(definition);
}

}  // namespace roikit
