// RoiPool with `argmax` on CUDA. A block takes some channels of a run of a box's bins. Half a
// warp searches one bin, with a few channels in each lane, so that its lanes take the same steps.
// The results wait in shared memory, from where they are written along the bins.
#include "nodes/pooling/cuda/job.cuh"
#include "nodes/pooling/roi_pool/argmax.hpp"
#include "runtime/cuda/reorder.hpp"

namespace roikit {
namespace cuda {
namespace {

constexpr int channels_a_lane = 4, lanes_a_bin = 16, bins_at_once = 16;
constexpr int threads = lanes_a_bin * bins_at_once;
constexpr int block_channels = channels_a_lane * lanes_a_bin, block_bins = 64;

using Job = PoolJob<RoiPoolGeometry>;

// A spare column keeps the lanes of a warp in different banks, whichever way it walks.
struct Results {
  float values[block_channels][block_bins + 1];
  int places[block_channels][block_bins + 1];
  Window rows[block_bins], columns[block_bins];
};

template <class T>
struct alignas(channels_a_lane * sizeof(T)) Channels {
  T at[channels_a_lane];
};

// With `in_one_load`, a lane's channels lie together, and are aligned.
template <class T, bool in_one_load>
__device__ void search_bin(const Job& job, const T* image, int first_channel, int bin,
                           Results& results) {
  const PoolProblem& p = job.problem;
  const int own = threadIdx.x * channels_a_lane, channel = first_channel + own;
  if (channel >= p.channels) return;
  const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
  const T* const plane = image + channel * strides.block;
  const auto read = [&](int place) {
    const T* const pixel = advanced(plane, place, static_cast<unsigned>(strides.pixel * sizeof(T)));
    Channels<T> values;
    if constexpr (in_one_load) {
      using Bits = std::conditional_t<sizeof(values) == sizeof(uint4), uint4, uint2>;
      *reinterpret_cast<Bits*>(&values) = __ldg(reinterpret_cast<const Bits*>(pixel));
    } else {
#pragma unroll
      for (int i = 0; i < channels_a_lane; ++i)
        values.at[i] = pixel[channel + i < p.channels ? i * strides.block : 0];
    }
    return values;
  };
  const Window rows = results.rows[bin], columns = results.columns[bin];
  const int area = length_of(rows) * length_of(columns), width = p.pixels[axis_x];
  float best[channels_a_lane];
  int places[channels_a_lane];
#pragma unroll
  for (int i = 0; i < channels_a_lane; ++i) {
    best[i] = area == 0 ? 0 : job.geometry.shape.lowest;
    places[i] = -1;
  }
  // One loop over all pixels, so that loads are in flight across the ends of rows. Where it runs
  // over, it reads the last pixel again, which changes nothing.
  constexpr int together = 4;
  const int last = area == 0 ? 0 : (rows.high - 1) * width + columns.high - 1;
  unsigned place = rows.low * width + columns.low, row_end = place + length_of(columns);
  for (int left = area; left > 0; left -= together) {
    Channels<T> pixels[together];
    int at[together];
#pragma unroll
    for (int k = 0; k < together; ++k) {
      at[k] = static_cast<int>(min(place, static_cast<unsigned>(last)));
      pixels[k] = read(at[k]);
      if (++place == row_end) {
        row_end += width;
        place = row_end - length_of(columns);
      }
    }
#pragma unroll
    for (int k = 0; k < together; ++k) {
#pragma unroll
      for (int i = 0; i < channels_a_lane; ++i) {
        const auto value = static_cast<float>(pixels[k].at[i]);
        places[i] = value > best[i] ? at[k] : places[i];
        best[i] = value > best[i] ? value : best[i];
      }
    }
  }
#pragma unroll
  for (int i = 0; i < channels_a_lane; ++i) {
    results.values[own + i][bin] = best[i];
    results.places[own + i][bin] = places[i];
  }
}

// Calls `body(channel, bin)` for this thread's share, with neighbouring threads along the bins.
template <class Body>
__device__ void along_bins(int channels, int bins, Body body) {
  const int channel_step = threads / bins, bin_step = threads % bins;
  for (int channel = thread_rank() / bins, bin = thread_rank() % bins; channel < channels;) {
    body(channel, bin);
    bin += bin_step;
    channel += channel_step + (bin >= bins ? 1 : 0);
    bin -= bin >= bins ? bins : 0;
  }
}

template <class T, bool in_one_load>
__global__ void __launch_bounds__(threads)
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
    for (int bin = threadIdx.y; bin < bins && image >= 0; bin += bins_at_once) {
      const T* const x = static_cast<const T*>(p.x) + image * p.channels * p.map_pixels();
      search_bin<T, in_one_load>(job, x, first_channel, bin, results);
    }
    __syncthreads();
    const float unpooled = image < 0 ? job.unpooled(row, live) : 0;
    const auto value = [&](int c, int bin) {
      return T(image < 0 ? unpooled : results.values[c][bin]);
    };
    T* const y = static_cast<T*>(p.y);
    const int64_t start = (row * p.depth + first_channel) * all_bins + first_bin;
    along_bins(channels, bins, [&](int c, int bin) {
      const int64_t at = start + (c * all_bins + bin);
      places[at] = image < 0 ? -1 : results.places[c][bin];
      if (p.out_layout == Layout::ncsp) y[at] = value(c, bin);
    });
    for (int bin = threadIdx.y; bin < bins && p.out_layout == Layout::nspc; bin += bins_at_once) {
      for (int c = threadIdx.x; c < channels; c += lanes_a_bin)
        y[(row * all_bins + first_bin + bin) * p.depth + first_channel + c] = value(c, bin);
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
    const bool in_one_load =
        p.layout == Layout::nspc && p.channels % channels_a_lane == 0 && is_pack_aligned(p.x);
    with_type(p.type, [&](auto element) {
      using T = decltype(element);
      launch(in_one_load ? pool_with_argmax<T, true> : pool_with_argmax<T, false>, stream,
             {turns, dim3(lanes_a_bin, bins_at_once), 0, job.most_blocks()}, job,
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
