// Concat on the GPU.
#include "nodes/tensor/concat/concat.hpp"
#include "nodes/tensor/concat/counted.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 128;

template <class Step>
__global__ void run_step(const Step step) {
  for_threads(step.items(), step);
}

__global__ void record_bad_count(const counted_concat::Rows part, const FaultRecord record) {
  for (int64_t image = 0; image < part.images; ++image) {
    const int64_t given = rows_in(part.count, image, part.rows);
    if (given != part.valid(image)) return record.write({Fault::count, 0, given, part.rows});
  }
}

struct OnGpu {
  static constexpr int64_t piece = 8;  // a thread's memcpy goes byte by byte
  const Call& call;
  int axis;
  const Stream& stream;

  void copy_parts() const {
    for_parts(call, axis,
              [&](std::byte* to, std::size_t pitch, const std::byte* from, std::size_t width,
                  int64_t rows) {
                if (rows > 1 && pitch <= INT32_MAX) {
                  return check(cudaMemcpy2DAsync(to, pitch, from, width, width, rows,
                                                 cudaMemcpyDefault, stream.handle()),
                               "cudaMemcpy2DAsync");
                }
                for (int64_t row = 0; row < rows; ++row) {
                  check(cudaMemcpyAsync(to + row * pitch, from + row * width, width,
                                        cudaMemcpyDefault, stream.handle()),
                        "cudaMemcpyAsync");
                }
              });
  }

  template <class Step>
  void run(const Step& step) const {
    launch(run_step<Step>, stream, {ceil_div(step.items(), threads), threads}, step);
  }
};

class Join final : public Kernel {
 public:
  Join(int axis, std::string label) : axis_(axis), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views parts, int /*threads*/) const override {
    return counted_concat::scratch_bytes(parts);
  }

  void execute(const Call& call) const override {
    const int axis = axis_in(call.outputs[0].shape(), axis_);
    Stream& stream = Stream::of(call);
    stream.report_as(label_);
    for (const TensorView& part : call.inputs) {
      const Count::Kind kind = part.count().kind;
      if (kind != Count::Kind::none)
        launch(record_bad_count, stream, {1, 1}, counted_concat::Rows::of(part, kind),
               stream.fault_record());
    }
    counted_concat::concat(call, axis, OnGpu{call, axis, stream});
  }

 private:
  int axis_;
  std::string label_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_concat(int axis, const std::string& label) {
  return std::make_unique<cuda::Join>(axis, label);
}

}  // namespace roikit
