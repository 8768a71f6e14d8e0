// RotatedIou on the CPU. Vectors find the few pairs whose upright bounds meet.
#include "jit/x86/compiled.hpp"
#include "nodes/selection/rotated_iou/job.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

constexpr double cycles_a_near_pair = 200;

class Reference final : public Kernel {
 public:
  explicit Reference(const RotatedIouParams& params) : p_(params) {}

  void execute(const Call& call) const override {
    Carver none;
    const RotatedIouJob job(p_, call.inputs, none);
    with_arithmetic(call.outputs[0].type(), [&](auto zero) {
      using Real = decltype(zero);
      for (int64_t i = 0; i < call.outputs[0].shape().elements(); ++i) {
        const auto [first, second] = job.pair_at(i);
        call.outputs[0].data<Real>()[i] =
            rotated_iou(job.box_at<Real>(job.lists[0], first),
                        job.box_at<Real>(job.lists[1], second), job.over_first);
      }
    });
  }

 private:
  RotatedIouParams p_;
};

// The second list's bounds, with an array for each corner.
struct Bounds {
  float *x1, *y1, *x2, *y2;

  Bounds(Carver& carver, int64_t boxes)
      : x1(carver.take<float>(boxes)),
        y1(carver.take<float>(boxes)),
        x2(carver.take<float>(boxes)),
        y2(carver.take<float>(boxes)) {}
};

class Vectors final : public Kernel {
 public:
  Vectors(const RotatedIouParams& params, Isa isa) : p_(params), isa_(isa) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    const RotatedIouJob job(p_, inputs, carver);
    [[maybe_unused]] const Bounds measured(carver, job.images * job.lists[1].length);
    return static_cast<std::size_t>(carver.used());
  }

  void execute(const Call& call) const override {
    Carver carver(call.scratch);
    const RotatedIouJob job(p_, call.inputs, carver);
    const int64_t rows = job.images * job.lists[0].length,
                  columns = job.images * job.lists[1].length;
    const Bounds bounds(carver, columns);
    for (int64_t i = 0; i < rows; ++i) job.lists[0].boxes[i] = job.box_at<float>(job.lists[0], i);
    for (int64_t j = 0; j < columns; ++j) {
      const Corners own = (job.lists[1].boxes[j] = job.box_at<float>(job.lists[1], j)).bounds;
      bounds.x1[j] = own.x1;
      bounds.y1[j] = own.y1;
      bounds.x2[j] = own.x2;
      bounds.y2[j] = own.y2;
    }
    constexpr double near_share = 0.05;  // of the pairs in a usual picture
    const auto pairs = static_cast<double>(call.outputs[0].shape().elements());
    float* const out = call.outputs[0].data<float>();
    parallel_ranges(call, rows, cycles_a_near_pair * (job.aligned ? 1 : near_share) * pairs,
                    [&](int64_t begin, int64_t end) {
                      run_as(isa_, [&](auto /*width*/) {
                        for (int64_t row = begin; row < end; ++row) {
                          if (job.aligned) {
                            out[row] = job.iou_of({row, row});
                          } else {
                            fill_row(job, bounds, row, out + row * job.lists[1].length);
                          }
                        }
                      });
                    });
  }

 private:
  static void fill_row(const RotatedIouJob& job, const Bounds bounds, int64_t row,
                       float* __restrict out) {
    const int64_t length = job.lists[1].length, first = row / job.lists[0].length * length;
    const Corners own = job.lists[0].boxes[row].bounds;
    for (int64_t j = first; j < first + length; ++j)
      out[j - first] =
          bounds_meet(own, {bounds.x1[j], bounds.y1[j], bounds.x2[j], bounds.y2[j]}) ? 1 : 0;
    for (int64_t j = 0; j < length; ++j) {
      if (out[j] != 0) out[j] = job.iou_of({row, first + j});
    }
  }

  RotatedIouParams p_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_rotated_iou(const RotatedIouParams& params, Isa isa) {
  if (isa == Isa::ref) return std::make_unique<Reference>(params);
  return std::make_unique<Vectors>(params, isa);
}

}  // namespace roikit
