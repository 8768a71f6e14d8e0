// Concat on the GPU.
#include "nodes/tensor/concat/concat.hpp"
#include "runtime/cuda/stream.hpp"

namespace roikit {
namespace {

class CopyParts final : public Kernel {
 public:
  explicit CopyParts(int axis) : axis_(axis) {}

  void execute(const Call& call) const override {
    const cudaStream_t stream = cuda::Stream::of(call).handle();
    for_parts(call, axis_,
              [&](std::byte* to, std::size_t pitch, const std::byte* from, std::size_t width,
                  int64_t rows) {
                if (rows > 1 && pitch <= INT32_MAX) {
                  return cuda::check(cudaMemcpy2DAsync(to, pitch, from, width, width, rows,
                                                       cudaMemcpyDefault, stream),
                                     "cudaMemcpy2DAsync");
                }
                for (int64_t row = 0; row < rows; ++row) {
                  cuda::check(cudaMemcpyAsync(to + row * pitch, from + row * width, width,
                                              cudaMemcpyDefault, stream),
                              "cudaMemcpyAsync");
                }
              });
  }

 private:
  int axis_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_concat(int axis) { return std::make_unique<CopyParts>(axis); }

}  // namespace roikit
