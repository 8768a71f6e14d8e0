// MaskIou's CUDA kernels: a thread for each word, then for each mask, and then for each pair.
#include "nodes/masks/mask_iou/bits.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::masks {
namespace {

// `has_fault` lets just one thread record its own.
__global__ void pack(const MaskBits list, int* has_fault, const cuda::FaultRecord record) {
  const auto refuse = [&](const Fault& fault) {
    if (fault.kind != Fault::none && atomicExch(has_fault, 1) == 0) record.write(fault);
  };
  cuda::for_threads(list.rows.all * list.words_a_mask, [&](int64_t i) {
    const int64_t mask = i / list.words_a_mask;
    if (i == 0) refuse(list.rows.fault_of(0));
    list.words[i] = list.rows.is_valid(mask) ? list.packed(mask, i % list.words_a_mask, refuse) : 0;
  });
}

__global__ void summarise(const MaskBits list) {
  cuda::for_threads(list.rows.all, [&](int64_t mask) { list.summarise(mask); });
}

__global__ void compare(const MaskBits first, const MaskBits second, double eps, float* out) {
  cuda::for_threads(first.rows.all * second.rows.all,
                    [&](int64_t pair) { out[pair] = iou_of(first, second, pair, eps); });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(double eps, std::string label) : eps_(eps), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    return scratch_for_bits(inputs) + cache_line;
  }

  void execute(const Call& call) const override {
    cuda::Stream& stream = cuda::Stream::of(call);
    stream.report_as(label_);
    Carver carver(call.scratch);
    const MaskBits first(call.inputs, 0, carver), second(call.inputs, 1, carver);
    int* const has_fault = carver.take<int>(1);
    cuda::check(cudaMemsetAsync(has_fault, 0, sizeof(int), stream.handle()), "cudaMemsetAsync");
    // Small blocks spread the few long loops of the last two kernels over the GPU.
    const auto grid = [](int64_t items) { return cuda::Grid{ceil_div(items, 64), 64}; };
    for (const MaskBits& list : {first, second}) {
      cuda::launch(pack, stream, grid(list.rows.all * list.words_a_mask), list, has_fault,
                   stream.fault_record());
      cuda::launch(summarise, stream, grid(list.rows.all), list);
    }
    cuda::launch(compare, stream, grid(first.rows.all * second.rows.all), first, second, eps_,
                 call.outputs[0].data<float>());
  }

 private:
  double eps_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_mask_iou(double eps, const std::string& label) {
  return std::make_unique<OnCuda>(eps, label);
}

}  // namespace roikit::masks
