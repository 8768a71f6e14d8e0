// The CUDA kernel that gives boxes their reader's form.
#include "nodes/tensor/box_rows/box_rows.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 128;

__global__ void write_box_rows(const BoxRows all) {
  for_threads(all.rows, [&](int64_t row) { all.write<float>(row); });
}

class GpuBoxRows final : public Kernel {
 public:
  explicit GpuBoxRows(const BoxRowsParams& params) : params_(params) {}

  void execute(const Call& call) const override {
    const BoxRows all = BoxRows::of(params_, call);
    launch(write_box_rows, Stream::of(call), {ceil_div(all.rows, threads), threads}, all);
  }

 private:
  BoxRowsParams params_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_box_rows(const BoxRowsParams& params) {
  return std::make_unique<cuda::GpuBoxRows>(params);
}

}  // namespace roikit
