// The taps of rotated boxes. The y stream is one tap, and each x tap names a whole pixel.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"

namespace roikit {

/// Takes a bin's samples four at a time. If those lie close together, as they do in all but large
/// boxes, each pixel that they share becomes one tap.
class SampleMerger {
 public:
  static constexpr int batch = 4, side = 4;

  SampleMerger(jit::Tap* out, int width) : out_(out), width_(width) {}

  void add(const AxisSample& y, const AxisSample& x, float share) {
    ys_[count_] = y;
    xs_[count_] = x;
    share_ = share;
    if (++count_ == batch) flush();
  }

  /// Returns the end of the taps.
  jit::Tap* flush() {
    if (count_ < batch || !merge()) {
      for (int i = 0; i < count_; ++i)
        for_corners(ys_[i], xs_[i], share_, width_, [&](int pixel, float weight) {
          *out_++ = {pixel, weight};
        });
    }
    count_ = 0;
    return out_;
  }

  /// Where the taps would end with none merged.
  const jit::Tap* furthest() const { return out_ + 4 * count_; }

 private:
  bool merge() {
    int top = ys_[0].low, left = xs_[0].low, bottom = ys_[0].high, right = xs_[0].high;
    for (int i = 1; i < batch; ++i) {
      top = std::min(top, ys_[i].low);
      left = std::min(left, xs_[i].low);
      bottom = std::max(bottom, ys_[i].high);
      right = std::max(right, xs_[i].high);
    }
    if (bottom - top >= side || right - left >= side) return false;
    std::array<float, std::size_t{side} * side> weights{};
    for (int i = 0; i < batch; ++i) {
      const AxisSample y{ys_[i].low - top, ys_[i].high - top, ys_[i].fraction},
          x{xs_[i].low - left, xs_[i].high - left, xs_[i].fraction};
      for_corners(y, x, share_, side, [&](int at, float weight) { weights[at] += weight; });
    }
    // Each place is written before it is known to be a tap. The batch has room for all sixteen.
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        *out_ = {static_cast<int32_t>(int64_t{top + y} * width_ + left + x), weights[y * side + x]};
        out_ += bits_as<uint32_t>(weights[y * side + x]) != 0 ? 1 : 0;
      }
    }
    return true;
  }

  jit::Tap* out_;
  int width_, count_ = 0;
  float share_ = 0;
  std::array<AxisSample, batch> ys_{}, xs_{};
};

class RotatedPlanner final : public Planner {
 public:
  explicit RotatedPlanner(const RotatedGeometry& geometry)
      : Planner(geometry.shape, geometry.scale), geometry_(geometry) {}

  int64_t capacity(int axis, const int* pixels) const override {
    if (axis == axis_y) return 2;
    const int64_t bins = shape.bin_count(), ratio = geometry_.sampling_ratio;
    return ratio > 0 ? bins + 4 * bins * ratio * ratio
                     : std::min(taps_on_map(pixels), most_varying_taps);
  }

  bool varies() const override { return geometry_.sampling_ratio == 0; }

  int64_t x_room(const Box& box) const override {
    const int64_t whole = capacity(axis_x, box.pixels);
    return static_cast<int64_t>(std::min(taps_of_all_samples(box), static_cast<double>(whole)));
  }

  bool is_too_large(const Box& box) const override {
    return varies() && taps_on_map(box.pixels) > most_varying_taps &&
           taps_of_all_samples(box) > most_varying_taps;
  }

  // Plain loops, over as many channels at a time as share the geometry's cost well.
  void pool_unplanned(const PoolProblem& p, int64_t row) const override {
    constexpr int64_t run = 64;
    const RotatedFrame frame = geometry_.frame(p.box(row));
    const Strides in = Strides::of(p.layout, p.channels, p.map_pixels()),
                  out = Strides::of(p.out_layout, p.depth, shape.bin_count());
    for (int64_t first = 0; first < p.depth; first += run) {
      const int64_t lanes = std::min(run, p.depth - first);
      std::array<int64_t, run> planes{};
      for (int64_t i = 0; i < lanes; ++i) planes[i] = in.at(p.batch_index(row), first + i, 0);
      for (int bin = 0; bin < shape.bin_count(); ++bin) {
        std::array<double, run> sums{};
        geometry_.for_samples(
            frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
              for_corners(y, x, share, frame.pixels[axis_x], [&](int pixel, double weight) {
                for (int64_t i = 0; i < lanes; ++i)
                  sums[i] += weight * load_real(p.x, p.type, planes[i] + pixel * in.pixel);
              });
            });
        for (int64_t i = 0; i < lanes; ++i)
          store_real(p.y, p.out_type, out.at(row, first + i, bin), static_cast<float>(sums[i]));
      }
    }
  }

  [[gnu::flatten]] Streams plan(const PoolProblem& problem, int64_t row, int /*of_class*/,
                                jit::Tap* start) const override {
    start[0] = {1, 0};
    start[1] = {0, 1};
    jit::Tap* out = start + 2;
    const Box box = problem.box(row);
    const RotatedGeometry geometry = geometry_;
    const RotatedFrame frame = geometry.frame(box);
    const jit::Tap* const end = out + x_room(box);
    for (int bin = 0; bin < shape.bin_count(); ++bin) {
      jit::Tap* header = out++;
      SampleMerger merger(out, frame.pixels[axis_x]);
      geometry.for_samples(frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
        if (end - merger.furthest() < 3 + shape.bin_count() - bin)
          fail("internal error: the taps of box {} outgrew their bound", box.row);
        merger.add(y, x, share);
      });
      out = merger.flush();
      *header = {static_cast<int32_t>(out - header - 1), 0};
    }
    return {start, start + 2, out};
  }

 private:
  // The most that any box has on a map, with adaptive samples. Those are over half a pixel apart,
  // unless a bin has just one on that axis.
  int64_t taps_on_map(const int* pixels) const {
    constexpr int64_t border = 24;  // large coordinates round by several pixels
    const int64_t bins = shape.bin_count(), height = pixels[axis_y] + border,
                  width = pixels[axis_x] + border;
    const int64_t samples =
        4 * height * width + 2 * (height + width) * (geometry_.bins[0] + geometry_.bins[1]) + bins;
    return bins + 4 * samples;
  }

  // The most that this box has on any map.
  double taps_of_all_samples(const Box& box) const {
    // The angle does not count, and its sine would take longer than the rest.
    Box upright = box;
    upright.angle = 0;
    const RotatedFrame frame = geometry_.frame(upright);
    const auto count = [&](int axis) {
      return static_cast<double>(std::max(geometry_.samples(frame, axis, 0).count, 0));
    };
    return shape.bin_count() * (1 + 4 * count(axis_y) * count(axis_x));
  }

  RotatedGeometry geometry_;
};

}  // namespace roikit
