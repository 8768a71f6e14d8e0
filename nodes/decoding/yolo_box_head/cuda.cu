// YoloBoxHead's CUDA kernel.
#include "nodes/decoding/yolo_box_head/yolo_box_head.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256, packs = 4;

// In memory, each field is a run of elements: a plane, or one with channels last.
struct Fields {
  int64_t run, period;
  int64_t pack_step;  // from one of a thread's packs to the next, less whole periods
};

template <class T, int N>
__global__ void activate(const T* x, T* y, int64_t first, int64_t end, Fields fields) {
  const int64_t start = first + (int64_t{blockIdx.x} * packs * threads + threadIdx.x) * N;
  Pack<T, N> loaded[packs];
#pragma unroll
  for (int k = 0; k < packs; ++k) {
    if (start + k * threads * N < end) loaded[k] = Pack<T, N>::load(x + start + k * threads * N);
  }
  int64_t pack_phase = start % fields.period;
#pragma unroll
  for (int k = 0; k < packs; ++k) {
    if (start + k * threads * N >= end) return;
    // Bit i says whether element i is a size: field 2 or 3. With channels last a pack may span
    // several anchors, and in planes it may span several fields.
    unsigned sizes = 0;
    for (int64_t from = 2 * fields.run - pack_phase; from < N; from += fields.period) {
      const auto below = [](int64_t bit) {
        return (1U << static_cast<int>(min(max(bit, int64_t{0}), int64_t{N}))) - 1;
      };
      sizes |= below(from + 2 * fields.run) & ~below(from);
    }
    float values[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const bool is_size = (sizes >> i & 1) != 0;
      const float v = is_size ? loaded[k][i] : -loaded[k][i];
      // The fast functions are exact enough to be rounded to 16 bits.
      const float power = sizeof(T) == 4 ? expf(v) : __expf(v);
      values[i] = is_size ? power : sizeof(T) == 4 ? 1 / (1 + power) : __fdividef(1, 1 + power);
    }
    Pack<T, N>::of(values).store(y + start + k * threads * N);
    pack_phase += fields.pack_step;
    if (pack_phase >= fields.period) pack_phase -= fields.period;
  }
}

class YoloHead final : public Kernel {
 public:
  explicit YoloHead(int fields) : fields_(fields) {}

  void execute(const Call& call) const override {
    const Stream& stream = Stream::of(call);
    const TensorView &x = call.inputs[0], &y = call.outputs[0];
    with_type(x.type(), [&](auto element) {
      using T = decltype(element);
      const int64_t all = x.shape().elements();
      const int64_t packed =
          is_pack_aligned(x.data()) && is_pack_aligned(y.data()) ? all - all % full_pack<T> : 0;
      run<T, full_pack<T>>(stream, x, y, 0, packed);
      run<T, 1>(stream, x, y, packed, all);
    });
  }

 private:
  template <class T, int N>
  void run(const Stream& stream, const TensorView& x, const TensorView& y, int64_t first,
           int64_t end) const {
    const int64_t run = x.layout() == Layout::ncsp ? x.shape()[2] * x.shape()[3] : 1;
    launch(activate<T, N>, stream, {ceil_div(end - first, threads * packs * N), threads},
           x.data<const T>(), y.data<T>(), first, end,
           Fields{run, run * fields_, threads * N % (run * fields_)});
  }

  int fields_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_yolo_head(int fields) {
  return std::make_unique<cuda::YoloHead>(fields);
}

}  // namespace roikit
