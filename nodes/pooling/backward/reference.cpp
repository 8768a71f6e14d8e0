// The reference path of the pooling gradients: one plane at a time, summed in f64, with no taps.
#include "nodes/pooling/backward/node.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

class ReferenceBackward final : public BackwardKernel {
 public:
  explicit ReferenceBackward(const BackwardDefinition& definition)
      : BackwardKernel(definition.signature), levels_(definition.levels) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    Carver carver;
    lay_out(carver, inputs, threads);
    return carver.used();
  }

  void execute(const Call& call) const override {
    check_values(call.inputs);
    Carver carver(call.scratch);
    const Memory memory = lay_out(carver, call.inputs, call.threads);
    assign_levels(call, memory.levels);
    for (int level = 0; level < signature_.levels(); ++level) {
      const PoolProblem p = problem_of(call, level, memory.levels);
      const int64_t live = live_rows(p), channels = padded_channels(p.layout, p.channels);
      const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
      parallel_tasks(call.context, call.threads, p.batch * channels,
                     [&](int64_t plane, int worker) {
                       const int64_t image = plane / channels, channel = plane % channels;
                       const std::span sums(memory.sums + worker * p.map_pixels(), p.map_pixels());
                       std::ranges::fill(sums, 0);
                       for (int64_t row = 0; row < live && channel < p.channels; ++row) {
                         if (p.batch_index(row) != image) continue;
                         if (p.type == DataType::f64) {
                           add_box(call, p, levels_[level].in_f64, row, channel, sums);
                         } else {
                           add_box(call, p, levels_[level].in_f32, row, channel, sums);
                         }
                       }
                       for (int64_t pixel = 0; pixel < p.map_pixels(); ++pixel) {
                         store_real<double>(written_gradient(p), p.type,
                                            strides.at(image, channel, pixel), sums[pixel]);
                       }
                     });
    }
  }

 private:
  struct Memory {
    signed char* levels;
    double* sums;  // a plane for each worker
  };

  Memory lay_out(Carver& carver, Views inputs, int threads) const {
    int64_t pixels = 0;
    for (int level = 0; level < signature_.levels(); ++level)
      pixels = std::max(pixels, signature_.problem(inputs, level).map_pixels());
    return {carver.take<signed char>(inputs[1].shape()[0]), carver.take<double>(threads * pixels)};
  }

  template <class Real>
  void add_box(const Call& call, const PoolProblem& p, const PoolReference<Real>& reference,
               int64_t row, int64_t channel, std::span<double> sums) const {
    const BoxOf<Real> box = p.box<Real>(row);
    if (p.image_of(box, reference.scale) < 0) return;
    const PoolShape& shape = signature_.forward.shape;
    const int bins = shape.bin_count(), columns = shape.bins[axis_x];
    const Strides strides = Strides::of(p.out_layout, p.depth, bins);
    // Position-sensitive pooling reads a channel for just one bin.
    const int groups = shape.group_count(), first = static_cast<int>(channel % groups);
    const int64_t d = channel / groups;
    for (int bin = first; bin < bins; bin += groups) {
      const auto gradient = load_real<double>(p.y, p.out_type, strides.at(row, d, bin));
      const auto add = [&](int64_t pixel, double weight) {
        if (weight != 0) sums[pixel] += weight * gradient;
      };
      if (!signature_.takes_argmax) {
        reference.spread(box, Bin{{bin / columns, bin % columns}}, std::cref(add));
      } else if (const int64_t place = Places(call.inputs).at(row, d * bins + bin); place >= 0) {
        add(place, 1);
      }
    }
  }

  std::vector<PoolDefinition> levels_;
};

}  // namespace

std::unique_ptr<Kernel> make_reference_backward(const BackwardDefinition& definition) {
  return std::make_unique<ReferenceBackward>(definition);
}

}  // namespace roikit
