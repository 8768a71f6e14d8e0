#include "nodes/pooling/reference.hpp"

#include "runtime/parallel.hpp"

namespace roikit {
namespace {

template <class Real>
class ReferencePool final : public PoolKernel {
 public:
  ReferencePool(const PoolSignature& signature, PoolReference<Real> reference)
      : PoolKernel(signature), reference_(std::move(reference)) {}

  void run(const Call& call, const PoolProblem& problem) const override {
    const int64_t live = live_rows(problem);
    const int64_t depth = padded_channels(problem.out_layout, problem.depth);
    const double cycles =
        100.0 * static_cast<double>(problem.boxes * depth * signature_.shape.bin_count());
    parallel_ranges(call, problem.boxes * depth, cycles, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) pool_channel(problem, i / depth, i % depth, live);
    });
  }

 private:
  void pool_channel(const PoolProblem& problem, int64_t row, int64_t d, int64_t live) const {
    if (!problem.takes(row)) return;
    const PoolShape& shape = signature_.shape;
    const Strides out = Strides::of(problem.out_layout, problem.depth, shape.bin_count());
    const BoxOf<Real> box = problem.box<Real>(row);
    const int64_t image =
        row < live && d < problem.depth ? problem.image_of(box, reference_.scale) : -1;
    const auto of_class = static_cast<int>(d / (problem.depth / problem.classes));
    for (int y = 0; y < shape.bins[axis_y]; ++y) {
      for (int x = 0; x < shape.bins[axis_x]; ++x) {
        const Real value = image < 0 ? 0
                                     : reference_.value({.problem = problem,
                                                         .box = box,
                                                         .image = image,
                                                         .d = d,
                                                         .bin = {{y, x}, of_class}});
        store_real<Real>(problem.y, problem.out_type, out.at(row, d, y * shape.bins[axis_x] + x),
                         value);
      }
    }
  }

  PoolReference<Real> reference_;
};

}  // namespace

template <class Real>
std::unique_ptr<Kernel> make_reference_pool(const PoolSignature& signature,
                                            const PoolReference<Real>& reference) {
  return std::make_unique<ReferencePool<Real>>(signature, reference);
}

template std::unique_ptr<Kernel> make_reference_pool(const PoolSignature&,
                                                     const PoolReference<float>&);
template std::unique_ptr<Kernel> make_reference_pool(const PoolSignature&,
                                                     const PoolReference<double>&);

}  // namespace roikit
