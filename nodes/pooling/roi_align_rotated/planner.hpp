// The taps of rotated boxes. The y stream is one tap, and each x tap names a whole pixel.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"

namespace roikit {

class RotatedPlanner final : public Planner {
 public:
  explicit RotatedPlanner(const RotatedGeometry& geometry)
      : Planner(geometry.shape, geometry.scale), geometry_(geometry) {}

  int64_t capacity(int axis, const int* pixels) const override {
    if (axis == axis_y) return 2;
    const int64_t bins = shape.bin_count(), ratio = geometry_.sampling_ratio,
                  height = pixels[axis_y] + 24, width = pixels[axis_x] + 24;
    // Adaptive samples are over half a pixel apart, unless a bin has just one on that axis.
    const int64_t inside =
        4 * height * width + 2 * (height + width) * (geometry_.bins[0] + geometry_.bins[1]) + bins;
    return bins + 4 * (ratio > 0 ? bins * ratio * ratio : inside);
  }

  bool varies() const override { return geometry_.sampling_ratio == 0; }

  int64_t x_room(const Box& box) const override {
    // The angle does not count, and its sine would take longer than the rest.
    Box upright = box;
    upright.angle = 0;
    const RotatedFrame frame = geometry_.frame(upright);
    const auto count = [&](int axis) {
      return static_cast<double>(std::max(geometry_.samples(frame, axis, 0).count, 0));
    };
    return static_cast<int64_t>(
        std::min(shape.bin_count() * (1 + 4 * count(axis_y) * count(axis_x)),
                 static_cast<double>(capacity(axis_x, box.pixels))));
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
      geometry.for_samples(frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
        if (end - out < 3 + shape.bin_count() - bin)
          fail("internal error: the taps of box {} outgrew their bound", box.row);
        for_corners(y, x, share, frame.pixels[axis_x], [&](int pixel, float weight) {
          *out++ = {pixel, weight};
        });
      });
      *header = {static_cast<int32_t>(out - header - 1), 0};
    }
    return {start, start + 2, out};
  }

 private:
  RotatedGeometry geometry_;
};

}  // namespace roikit
