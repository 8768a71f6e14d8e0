// PairwiseIou on the CPU: the reference, and vector code that runs along the second list.
#include "jit/x86/compiled.hpp"
#include "nodes/selection/pairwise_iou/stretch.hpp"
#include "runtime/parallel.hpp"

namespace roikit::pairwise_iou {
namespace {

class Reference final : public Kernel {
 public:
  explicit Reference(const PairwiseIouParams& params) : p_(params) {}

  void execute(const Call& call) const override {
    with_arithmetic(call.outputs[0].type(), [&](auto zero) {
      with_metric(p_.metric, [&](auto metric) { run<metric(), decltype(zero)>(call); });
    });
  }

 private:
  template <Metric metric, class Real>
  void run(const Call& call) const {
    constexpr double cycles_a_pair = 40;
    const BoxLists first = BoxLists::of(call.inputs[0]), second = BoxLists::of(call.inputs[1]);
    const int64_t pairs = call.outputs[0].shape().elements();
    Real* const out = call.outputs[0].data<Real>();
    parallel_ranges(
        call, pairs, cycles_a_pair * static_cast<double>(pairs), [&](int64_t begin, int64_t end) {
          for (int64_t pair = begin; pair < end; ++pair) {
            const int64_t row = pair / second.length, image = row / first.length;
            const int64_t i = row % first.length, j = pair % second.length;
            out[pair] = 0;
            if (i >= first.valid(image) || j >= second.valid(image)) continue;
            out[pair] = overlap<metric>(first.at<Real>(image, i, p_), second.at<Real>(image, j, p_),
                                        static_cast<Real>(p_.eps));
          }
        });
  }

  PairwiseIouParams p_;
};

// A task is a tile of one image's matrix: some rows by one stretch.
class Vectors final : public Kernel {
 public:
  Vectors(const PairwiseIouParams& params, Isa isa) : p_(params), isa_(isa) {}

  void execute(const Call& call) const override {
    constexpr double cycles_a_pair = 1;
    const int64_t pairs = call.outputs[0].shape().elements();
    if (pairs == 0) return;
    const BoxLists first = BoxLists::of(call.inputs[0]), second = BoxLists::of(call.inputs[1]);
    const int64_t images = pairs / (first.length * second.length);
    const int64_t down = ceil_div(first.length, tile_rows),
                  across = ceil_div(second.length, Stretch::longest);
    const int workers = useful_threads(call.threads, cycles_a_pair * static_cast<double>(pairs));
    parallel_tasks(
        call.context, workers, images * down * across, [&](int64_t task, int /*worker*/) {
          const Tile tile{.image = task / (down * across),
                          .top = task / across % down * tile_rows,
                          .left = task % across * Stretch::longest};
          with_metric(p_.metric, [&](auto metric) {
            run_as(isa_, [&](auto /*width*/) {
              fill<decltype(metric)::value>(tile, first, second, call.outputs[0].data<float>());
            });
          });
        });
  }

 private:
  // Enough that reading the stretch is a small part of a task.
  static constexpr int64_t tile_rows = 256;
  struct Tile {
    int64_t image, top, left;
  };

  template <Metric metric>
  void fill(const Tile& tile, const BoxLists& first, const BoxLists& second, float* out) const {
    const int64_t columns = std::min(Stretch::longest, second.length - tile.left);
    const int64_t valid_columns =
        std::clamp<int64_t>(second.valid(tile.image) - tile.left, 0, columns);
    const auto eps = static_cast<float>(p_.eps);
    Stretch stretch;
    for (int64_t j = 0; j < valid_columns; ++j)
      stretch.set(j, second.at<float>(tile.image, tile.left + j, p_));
    for (int64_t i = tile.top; i < std::min(tile.top + tile_rows, first.length); ++i) {
      float* const row = out + (tile.image * first.length + i) * second.length + tile.left;
      const int64_t valid = i < first.valid(tile.image) ? valid_columns : 0;
      const Box<float> box = first.at<float>(tile.image, i, p_);
      for (int64_t j = 0; j < valid; ++j) row[j] = overlap<metric>(box, stretch[j], eps);
      std::fill(row + valid, row + columns, 0.F);
    }
  }

  PairwiseIouParams p_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_kernel(const PairwiseIouParams& params, Isa isa) {
  if (isa == Isa::ref) return std::make_unique<Reference>(params);
  return std::make_unique<Vectors>(params, isa);
}

}  // namespace roikit::pairwise_iou
