// Deformable attention and its gradient in plain loops.
#include <algorithm>

#include "nodes/sampling/kernels.hpp"
#include "runtime/parallel.hpp"

namespace roikit::sampling {
namespace {

// A corner that is off the map reads as 0.
template <class Real>
Real read(const Problem& p, int64_t image, int32_t pixel, int64_t head, int64_t channel) {
  if (pixel == off_the_map) return 0;
  return load_real<Real>(p.value, p.type, p.element_of(image, pixel, head) + channel);
}

// A task is a head of an image, and its worker has an array of sums.
class Reference final : public HostKernel {
 public:
  Reference(const Params& params, Pass pass) : HostKernel(params, pass), pass_(pass) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const Problem p = problem_of(inputs);
    return sizeof(double) * workers(p, threads) * sum_count(p);
  }

  void execute(const Call& call) const override {
    const Problem p = problem_of(call.inputs).read_levels();
    parallel_tasks(
        call.context, workers(p, call.threads), p.images * p.heads, [&](int64_t task, int worker) {
          with_arithmetic(p.type, [&]<class Real>(Real) {
            Real* const sums = reinterpret_cast<Real*>(call.scratch) + worker * sum_count(p);
            if (pass_ == Pass::forward) {
              forward(p, task / p.heads, task % p.heads, sums, call.outputs[0].data());
            } else {
              backward(p, task / p.heads, task % p.heads, sums, GradientTensors::of(call));
            }
          });
        });
  }

 private:
  static int workers(const Problem& p, int threads) {
    return static_cast<int>(std::min<int64_t>(threads, p.images * p.heads));
  }
  int64_t sum_count(const Problem& p) const {
    return p.channels * (pass_ == Pass::forward ? 1 : p.pixels);
  }

  template <class Real>
  static void forward(const Problem& p, int64_t image, int64_t head, Real* sums, void* output) {
    for (int64_t query = 0; query < p.queries; ++query) {
      const int64_t row = p.row_of(image, query, head);
      std::fill_n(sums, p.channels, Real(0));
      for (int k = 0; k < p.points; ++k) {
        const Point<Real> point = p.point<Real>(p.levels, row, k);
        for (int corner = 0; corner < corner_count; ++corner) {
          for (int64_t c = 0; c < p.channels; ++c)
            sums[c] +=
                point.weight_of(corner) * read<Real>(p, image, point.pixels[corner], head, c);
        }
      }
      for (int64_t c = 0; c < p.channels; ++c)
        store_real<Real>(output, p.type, row * p.channels + c, sums[c]);
    }
  }

  template <class Real>
  static void backward(const Problem& p, int64_t image, int64_t head, Real* sums,
                       const GradientTensors& gradients) {
    std::fill_n(sums, p.pixels * p.channels, Real(0));
    for (int64_t i = 0; i < p.queries * p.points; ++i) {
      const int64_t row = p.row_of(image, i / p.points, head);
      const auto k = static_cast<int>(i % p.points);
      const Point<Real> point = p.point<Real>(p.levels, row, k);
      std::array<Real, corner_count> dots{};
      for (int corner = 0; corner < corner_count; ++corner) {
        const int32_t pixel = point.pixels[corner];
        for (int64_t c = 0; c < p.channels && pixel != off_the_map; ++c) {
          const Real g = load_real<Real>(gradients.of_output, p.type, row * p.channels + c);
          dots.at(corner) += g * read<Real>(p, image, pixel, head, c);
          sums[pixel * p.channels + c] += point.weight_of(corner) * g;
        }
      }
      gradients.store(p, row * p.points + k, point.gradients(dots.data()));
    }
    for (int64_t i = 0; i < p.pixels * p.channels; ++i) {
      store_real<Real>(gradients.of_value, p.type,
                       p.element_of(image, i / p.channels, head) + i % p.channels, sums[i]);
    }
  }

  Pass pass_;
};

}  // namespace

std::unique_ptr<Kernel> make_reference(const Params& params, Pass pass) {
  return std::make_unique<Reference>(params, pass);
}

}  // namespace roikit::sampling
