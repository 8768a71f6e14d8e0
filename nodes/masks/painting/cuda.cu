// Masks on a GPU. The output is cleared, and then a thread takes a pixel of a window.
#include "base/carver.hpp"
#include "nodes/masks/painting/placement.hpp"
#include "nodes/masks/painting/run_lengths.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::masks {
namespace {

constexpr int threads = 256;
// So many blocks share a mask, which lets a few large ones fill the GPU.
constexpr int blocks_a_mask = 32;

// Each is a maximum that starts at 0, so the first column and row count from the far side.
struct Reach {
  int from_right, from_bottom, right, bottom;
};

struct Painting {
  Job job;
  Reach* reaches;  // of each whole mask's pixels that are not zero
  Placement<float>* placements;
  int64_t* starts;  // of each cropped mask, or text
  float* sums;      // of prototypes: a plane for each mask
  uint32_t* words;

  Painting(const Job& own, Carver& carver) : job(own) {
    const int64_t masks = job.rows.all;
    reaches = carver.take<Reach>(masks);
    placements = carver.take<Placement<float>>(masks);
    starts = carver.take<int64_t>(masks);
    sums =
        carver.take<float>(job.source == Job::Source::prototypes ? masks * job.plane.pixels() : 0);
    words =
        carver.take<uint32_t>(job.output == MaskOutput::run_lengths ? masks * words_a_mask() : 0);
  }

  __host__ __device__ int64_t words_a_mask() const {
    return ColumnBits::words_for(Window::all_of(job.picture));
  }
  __device__ ColumnBits bits_of(int64_t mask) const {
    return {words + mask * words_a_mask(), placements[mask].window};
  }
  __device__ float value_at(int64_t mask, const Resize<float>& resize, int row, int column) const {
    return job.value_at(resize, row, column, [&](int y, int x) {
      if (job.source != Job::Source::prototypes) return job.plane_at<float>(mask, y, x);
      return sums[mask * job.plane.pixels() + int64_t{y} * job.plane.width + x];
    });
  }
};

// Calls `body(mask)` for each mask that this block has a share of.
template <class Body>
__device__ void for_masks(const Job& job, Body body) {
  for (int64_t mask = blockIdx.x; mask < job.rows.all; mask += gridDim.x) body(mask);
}

// Calls `body(row, column)` for this thread's share of a mask's window.
template <class Body>
__device__ void for_pixels(const Window& window, Body body) {
  const auto width = static_cast<unsigned>(window.x.size());
  for (unsigned i = blockIdx.y * blockDim.x + threadIdx.x; i < window.pixels();
       i += gridDim.y * blockDim.x)
    body(window.y.first + static_cast<int>(i / width),
         window.x.first + static_cast<int>(i % width));
}

__global__ void find_reaches(const __grid_constant__ Painting all) {
  const Size plane = all.job.plane;
  for_masks(all.job, [&](int64_t mask) {
    Reach own{};
    for_pixels(Window::all_of(plane), [&](int row, int column) {
      if (all.job.plane_at<float>(mask, row, column) == 0) return;
      own = {max(own.from_right, plane.width - column), max(own.from_bottom, plane.height - row),
             max(own.right, column + 1), max(own.bottom, row + 1)};
    });
    if (own.right == 0) return;
    Reach& whole = all.reaches[mask];
    atomicMax(&whole.from_right, own.from_right);
    atomicMax(&whole.from_bottom, own.from_bottom);
    atomicMax(&whole.right, own.right);
    atomicMax(&whole.bottom, own.bottom);
  });
}

__global__ void place_masks(const __grid_constant__ Painting all, const cuda::FaultRecord record) {
  const Job& job = all.job;
  cuda::for_threads(job.rows.all, [&](int64_t mask) {
    if (const Fault fault = job.rows.fault_of(mask); fault.kind != Fault::none) record.write(fault);
    Window held;
    if (job.source == Job::Source::whole_masks) {
      const Reach reach = all.reaches[mask];
      held = {{job.plane.width - reach.from_right, reach.right},
              {job.plane.height - reach.from_bottom, reach.bottom}};
    }
    all.placements[mask] = place<float>(job, mask, held);
    if (job.output == MaskOutput::cropped) job.write_window(mask, all.placements[mask].window);
  });
}

__global__ void add_prototypes(const __grid_constant__ Painting all) {
  const Job& job = all.job;
  for_masks(job, [&](int64_t mask) {
    const Placement<float> own = all.placements[mask];
    if (own.window.is_empty()) return;
    Window read = own.resize.read_by(own.window);
    if (job.refinement > 1) read = job.refining<float>().read_by(read);
    for_pixels(read, [&](int row, int column) {
      all.sums[mask * job.plane.pixels() + int64_t{row} * job.plane.width + column] =
          job.plane_at<float>(mask, row, column);
    });
  });
}

// One thread, as a picture has at most some thousands of masks.
__global__ void find_starts(const __grid_constant__ Painting all) {
  int64_t sum = 0;
  for (int64_t mask = 0; mask < all.job.rows.all; ++mask) {
    all.starts[mask] = sum;
    sum += all.job.output == MaskOutput::cropped ? all.placements[mask].window.pixels()
                                                 : all.job.beside[mask];
  }
  *all.job.count = sum;
}

__global__ void paint_pixels(const __grid_constant__ Painting all) {
  const Job& job = all.job;
  for_masks(job, [&](int64_t mask) {
    const Placement<float> own = all.placements[mask];
    const bool is_full = job.output == MaskOutput::full;
    const Window frame = is_full ? Window::all_of(job.picture) : own.window;
    const int64_t start = is_full ? mask * job.picture.pixels() : all.starts[mask];
    for_pixels(own.window, [&](int row, int column) {
      job.store(start + int64_t{row - frame.y.first} * frame.x.size() + (column - frame.x.first),
                all.value_at(mask, own.resize, row, column));
    });
  });
}

__global__ void paint_bits(const __grid_constant__ Painting all) {
  constexpr int rows = ColumnBits::rows_a_word;
  for_masks(all.job, [&](int64_t mask) {
    const Placement<float> own = all.placements[mask];
    const Range x = own.window.x, y = own.window.y;
    const Window of_words{{0, x.size()}, {0, static_cast<int>(ceil_div(y.size(), rows))}};
    for_pixels(of_words, [&](int word, int column) {
      const int top = y.first + word * rows;
      uint32_t bits = 0;
      for (int i = 0; i < rows && top + i < y.end; ++i) {
        const float value = all.value_at(mask, own.resize, top + i, x.first + column);
        bits |= (all.job.shade.byte_of(value) != 0 ? 1U : 0U) << i;
      }
      all.bits_of(mask).words[int64_t{word} * x.size() + column] = bits;
    });
  });
}

// A block of one thread takes a mask, since each run is written against those before it.
__global__ void encode_masks(const __grid_constant__ Painting all, bool only_measures) {
  const Job& job = all.job;
  for_masks(job, [&](int64_t mask) {
    auto* const text =
        only_measures ? nullptr : static_cast<std::uint8_t*>(job.out) + all.starts[mask];
    job.beside[mask] = all.bits_of(mask).encode(job.picture, text);
  });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(JobSource source, std::size_t device_inputs, std::string label)
      : source_(std::move(source)), device_inputs_(device_inputs), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    [[maybe_unused]] const Painting measured(source_(inputs, {}), carver);
    return static_cast<std::size_t>(carver.used());
  }

  void execute(const Call& call) const override {
    Carver carver(call.scratch);
    const Painting all(source_(call.inputs, call.outputs), carver);
    const Job& job = all.job;
    cuda::Stream& stream = cuda::Stream::of(call, {device_inputs_});
    stream.report_as(label_);
    const auto clear = [&](void* memory, std::size_t bytes) {
      if (bytes > 0)
        cuda::check(cudaMemsetAsync(memory, 0, bytes, stream.handle()), "cudaMemsetAsync");
    };
    const int64_t masks = job.rows.all;
    const cuda::Grid by_pixel{.blocks = masks, .threads = threads, .layers = blocks_a_mask};
    if (job.output == MaskOutput::full || call.filler == Filler::written)
      clear(job.out, call.outputs[0].desc().bytes());
    if (job.source == Job::Source::whole_masks) {
      clear(all.reaches, masks * sizeof(Reach));
      cuda::launch(find_reaches, stream, by_pixel, all);
    }
    cuda::launch(place_masks, stream, {ceil_div(masks, threads), threads}, all,
                 stream.fault_record());
    if (job.source == Job::Source::prototypes) cuda::launch(add_prototypes, stream, by_pixel, all);
    if (job.output == MaskOutput::run_lengths) {
      cuda::launch(paint_bits, stream, by_pixel, all);
      cuda::launch(encode_masks, stream, {masks, 1}, all, true);
      cuda::launch(find_starts, stream, {1, 1}, all);
      cuda::launch(encode_masks, stream, {masks, 1}, all, false);
      return;
    }
    if (job.output == MaskOutput::cropped) cuda::launch(find_starts, stream, {1, 1}, all);
    cuda::launch(paint_pixels, stream, by_pixel, all);
  }

 private:
  JobSource source_;
  std::size_t device_inputs_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_painter(JobSource source, std::size_t device_inputs,
                                          const std::string& label) {
  return std::make_unique<OnCuda>(std::move(source), device_inputs, label);
}

}  // namespace roikit::masks
