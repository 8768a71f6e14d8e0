// HeatmapKeypoints on the CPU: the reference, which resizes every pixel, and the search.
#include "jit/x86/compiled.hpp"
#include "nodes/masks/heatmap_keypoints/job.hpp"
#include "runtime/parallel.hpp"

namespace roikit::masks {
namespace {

void refuse_bad_boxes(const KeypointJob& job) {
  for (int64_t box = 0; box < job.rows.all; ++box) {
    if (const Fault fault = job.fault_of(box); fault.kind != Fault::none) refuse(fault);
  }
}

class Reference final : public Kernel {
 public:
  void execute(const Call& call) const override {
    const KeypointJob job = KeypointJob::of(call.inputs, call.outputs);
    refuse_bad_boxes(job);
    with_arithmetic(call.outputs[0].type(), [&](auto zero) {
      for (int64_t plane = 0; plane < job.rows.all * job.keypoints; ++plane)
        find<decltype(zero)>(job, plane);
    });
  }

 private:
  template <class Real>
  static void find(const KeypointJob& job, int64_t plane) {
    if (!job.is_sound<Real>(plane / job.keypoints)) return job.write<Real>(plane, 0, 0, 0, 0);
    const auto axes = job.axes_of<Real>(plane / job.keypoints);
    Real highest = -INFINITY;
    int64_t best = 0, pixel = 0;
    for (int row = 0; row < axes.y.pixels; ++row) {
      for (int column = 0; column < axes.x.pixels; ++column, ++pixel) {
        const Real value = job.value_at(plane, axes, row, column);
        // As in PyTorch, the first NaN wins.
        if (std::isnan(highest) || value <= highest) continue;
        highest = value;
        best = pixel;
      }
    }
    job.write(plane, axes, best, highest);
  }
};

// One worker's memory, and its search of one map.
class Search {
 public:
  Search(const KeypointJob& job, Carver& carver)
      : job_(job),
        padded_(static_cast<int>(round_up(job.map.width + 1, lanes))),
        map_(carver.take<float>(job.map.pixels() + padded_)),
        line_(carver.take<float>(padded_ + 2 * lanes)) {}

  void find(int64_t plane) const {
    if (!job_.is_sound<float>(plane / job_.keypoints)) return job_.write<float>(plane, 0, 0, 0, 0);
    const auto axes = job_.axes_of<float>(plane / job_.keypoints);
    const std::optional<int64_t> peak = load(plane);
    Key best = job_.key_near(plane, axes, peak.value_or(0));
    float* const line = line_ + lanes;
    for (int row = 0; row < axes.y.pixels; ++row) {
      resize_down(axes.y.at(row), line);
      if (peak && !may_reach(line, score_of(best))) continue;
      best = search_row(
          axes.x, row, [=](int column) { return line[column]; }, best, peak.has_value());
    }
    job_.write(plane, axes, index_of(best), score_of(best));
  }

 private:
  static constexpr int lanes = 16;

  // Returns the place of the highest value, if all are tame.
  std::optional<int64_t> load(int64_t plane) const {
    const int64_t size = job_.map.pixels();
    if (job_.maps.type == DataType::f32) {
      std::copy_n(static_cast<const float*>(job_.maps.data) + plane * size, size, map_);
    } else {
      for (int64_t i = 0; i < size; ++i) map_[i] = job_.maps[plane * size + i];
    }
    std::fill_n(map_ + size, padded_, map_[0]);
    std::array<float, lanes> highest{};
    highest.fill(map_[0]);
    std::array<int, lanes> wild{}, places{};
    for (int64_t first = 0; first < size; first += lanes) {
#pragma GCC unroll 1
      for (int i = 0; i < lanes; ++i) {
        const float value = map_[first + i];
        wild[i] |= is_tame(value) ? 0 : 1;
        places[i] = value > highest[i] ? static_cast<int>(first) + i : places[i];
        highest[i] = greater(value, highest[i]);
      }
    }
    if (std::ranges::count(wild, 0) < lanes) return std::nullopt;
    return places[std::ranges::max_element(highest) - highest.begin()];
  }

  // Past the line's ends its first and last values are repeated, as far as `may_reach` reads.
  void resize_down(const CubicAxis<float>::Taps taps, float* __restrict line) const {
    const int width = job_.map.width;
    const float* const map = map_;
    for (int first = 0; first < width; first += lanes) {
#pragma GCC unroll 1
      for (int i = first; i < first + lanes; ++i)
        line[i] = taps.sum([=](int row) { return map[int64_t{row} * width + i]; });
    }
    line[-2] = line[-1] = line[0];
    std::fill_n(line + width, lanes + 1, line[width - 1]);
  }

  bool may_reach(const float* line, float bar) const {
    int hopeful = 0;
    for (int i = 0; i < padded_; ++i)
      hopeful |= bound_between(line[i - 2], line[i - 1], line[i], line[i + 1]) >= bar ? 1 : 0;
    return hopeful != 0;
  }

  const KeypointJob& job_;
  int padded_;  // the stretches of a line, in whole vectors
  float *map_, *line_;
};

class Vectors final : public Kernel {
 public:
  explicit Vectors(Isa isa) : isa_(isa) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    return static_cast<std::size_t>(threads * bytes_a_worker(KeypointJob::of(inputs, {})));
  }

  void execute(const Call& call) const override {
    constexpr double cycles_a_pixel = 4;  // of a map
    const KeypointJob job = KeypointJob::of(call.inputs, call.outputs);
    refuse_bad_boxes(job);
    const auto pixels = static_cast<double>(call.inputs[0].shape().elements());
    const int64_t bytes = bytes_a_worker(job);
    parallel_tasks(call.context, useful_threads(call.threads, cycles_a_pixel * pixels),
                   job.rows.all * job.keypoints, [&](int64_t plane, int worker) {
                     Carver carver(call.scratch + worker * bytes);
                     run_as(isa_, [&](auto /*width*/) { Search(job, carver).find(plane); });
                   });
  }

 private:
  static int64_t bytes_a_worker(const KeypointJob& job) {
    Carver carver;
    [[maybe_unused]] const Search measured(job, carver);
    return carver.used();
  }

  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_keypoints(Isa isa) {
  if (isa == Isa::ref) return std::make_unique<Reference>();
  return std::make_unique<Vectors>(isa);
}

}  // namespace roikit::masks
