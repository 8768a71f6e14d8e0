// The CUDA kernel of prior boxes.
#include "nodes/decoding/prior_box/prior_box.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

constexpr int threads = 256;

// Priors travel as a kernel's argument, so that nothing need be allocated or copied.
struct SomePriors {
  static constexpr int capacity = 128;
  Prior priors[capacity];
  int first, count;
};

// A thread writes one coordinate and its variance.
__global__ void write_priors(const PriorGrid grid, const __grid_constant__ SomePriors some,
                             void* out, DataType type) {
  const int64_t values = 4 * grid.cells[0] * grid.cells[1] * some.count;
  for (int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x; i < values;
       i += int64_t{gridDim.x} * threads) {
    const int k = static_cast<int>(i % 4), prior = static_cast<int>(i / 4 % some.count);
    const int64_t cell = i / 4 / some.count, at = (cell * grid.priors + some.first + prior) * 4 + k;
    store_real(out, type, at,
               grid.coordinate(some.priors[prior], k,
                               k % 2 == 0 ? cell % grid.cells[0] : cell / grid.cells[0]));
    store_real(out, type, 4 * grid.boxes() + at, grid.variance[k]);
  }
}

class Priors final : public Kernel {
 public:
  explicit Priors(PriorBoxParams params) : params_(std::move(params)) {}

  void execute(const Call& call) const override {
    const Stream& stream = Stream::of(call, {0});
    const PriorGrid grid = grid_of(params_, call.inputs);
    for (SomePriors some{}; some.first < grid.priors; some.first += some.count) {
      some.count =
          static_cast<int>(std::min<int64_t>(SomePriors::capacity, grid.priors - some.first));
      std::copy_n(params_.priors.begin() + some.first, some.count, some.priors);
      launch(write_priors, stream,
             {ceil_div(4 * grid.cells[0] * grid.cells[1] * some.count, threads), threads}, grid,
             some, call.outputs[0].data(), call.outputs[0].type());
    }
  }

 private:
  PriorBoxParams params_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Kernel> make_cuda_priors(const PriorBoxParams& params) {
  return std::make_unique<cuda::Priors>(params);
}

}  // namespace roikit
