// RotatedIou's CUDA kernels: a thread for each box, and then for each pair.
#include "nodes/selection/rotated_iou/job.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace {

__global__ void decode(const __grid_constant__ RotatedIouJob job, int which,
                       const cuda::FaultRecord record) {
  const RotatedIouJob::List& list = job.lists[which];
  cuda::for_threads(job.images * list.length, [&](int64_t row) {
    const int64_t count = rows_in(list.count, row / list.length, list.length);
    if (row % list.length == 0 && (count < 0 || count > list.length))
      record.write({.kind = Fault::count, .value = count, .limit = list.length});
    list.boxes[row] = job.box_at<float>(list, row);
  });
}

__global__ void compare(const __grid_constant__ RotatedIouJob job, int64_t pairs, float* out) {
  cuda::for_threads(pairs, [&](int64_t i) { out[i] = job.iou_of(job.pair_at(i)); });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(const RotatedIouParams& params, std::string label)
      : p_(params), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    [[maybe_unused]] const RotatedIouJob measured(p_, inputs, carver);
    return static_cast<std::size_t>(carver.used());
  }

  void execute(const Call& call) const override {
    const auto grid = [](int64_t items) { return cuda::Grid{ceil_div(items, 128), 128}; };
    cuda::Stream& stream = cuda::Stream::of(call);
    stream.report_as(label_);
    Carver carver(call.scratch);
    const RotatedIouJob job(p_, call.inputs, carver);
    for (const int which : {0, 1})
      cuda::launch(decode, stream, grid(job.images * job.lists[which].length), job, which,
                   stream.fault_record());
    const int64_t pairs = call.outputs[0].shape().elements();
    cuda::launch(compare, stream, grid(pairs), job, pairs, call.outputs[0].data<float>());
  }

 private:
  RotatedIouParams p_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_rotated_iou(const RotatedIouParams& params,
                                              const std::string& label) {
  return std::make_unique<OnCuda>(params, label);
}

}  // namespace roikit
