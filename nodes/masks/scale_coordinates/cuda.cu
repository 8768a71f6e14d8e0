// ScaleCoordinates' CUDA kernel: a thread for each number.
#include "nodes/masks/scale_coordinates/job.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::masks {
namespace {

__global__ void scale(const CoordinatesJob job, float* out, const cuda::FaultRecord record) {
  cuda::for_threads(job.rows.all * job.columns, [&](int64_t index) {
    const Fault fault = job.rows.fault_of(index / job.columns);
    if (index % job.columns == 0 && fault.kind != Fault::none) record.write(fault);
    out[index] = job.result<float>(index);
  });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(const ScaleCoordinatesParams& params, std::string label)
      : params_(params), label_(std::move(label)) {}

  void execute(const Call& call) const override {
    constexpr int threads = 256;
    const CoordinatesJob job = coordinates_job(params_, call.inputs);
    cuda::Stream& stream = cuda::Stream::of(call, {1});
    stream.report_as(label_);
    cuda::launch(scale, stream, {ceil_div(job.rows.all * job.columns, threads), threads}, job,
                 call.outputs[0].data<float>(), stream.fault_record());
  }

 private:
  ScaleCoordinatesParams params_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_coordinates(const ScaleCoordinatesParams& params,
                                              const std::string& label) {
  return std::make_unique<OnCuda>(params, label);
}

}  // namespace roikit::masks
