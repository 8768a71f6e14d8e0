// A kernel that does nothing, but is compiled for the same GPUs as all others.
#include "runtime/cuda/stream.hpp"

namespace roikit::cuda {
namespace {

__global__ void nothing() {}

}  // namespace

cudaError_t find_device_code() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, nothing);
}

}  // namespace roikit::cuda
