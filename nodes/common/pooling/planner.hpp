// Turns a geometry into the tap streams that the pooling kernel reads.
#pragma once

#include "jit/base/fail.hpp"
#include "nodes/common/pooling/problem.hpp"

namespace roikit {

/// Taps address a virtual map, in which the groups' planes follow one another.
class Planner {
 public:
  Planner(const PoolShape& its_shape, float its_scale) : shape(its_shape), scale(its_scale) {}
  virtual ~Planner() = default;

  /// Bins in the stream of an axis.
  int stream_bins(int axis) const {
    return shape.bins_apart ? shape.bin_count() : shape.bins[axis];
  }
  /// The longest that stream can be.
  virtual int64_t capacity(int axis, const int* pixels) const = 0;
  /// Whether most boxes need far less than that for their x stream, and how much one does.
  virtual bool varies() const { return false; }
  virtual int64_t x_room(const Box& box) const { return capacity(axis_x, box.pixels); }
  /// Writes the stream, and returns its end.
  virtual jit::Tap* plan(const Box& box, int of_class, int axis, jit::Tap* out) const = 0;

  const PoolShape shape;
  const float scale;
};

template <class Geometry>
class GeometryPlanner final : public Planner {
 public:
  explicit GeometryPlanner(const Geometry& geometry)
      : Planner(geometry.shape, geometry.scale), geometry_(geometry) {}

  int64_t capacity(int axis, const int* pixels) const override {
    return stream_bins(axis) + geometry_.max_taps(axis, pixels[axis]);
  }

  jit::Tap* plan(const Box& box, int of_class, int axis, jit::Tap* out) const override {
    return axis == axis_y ? plan_axis<axis_y>(box, of_class, out)
                          : plan_axis<axis_x>(box, of_class, out);
  }

 private:
  // Works on copies, so that the compiler knows that writing a tap changes neither.
  template <int axis>
  [[gnu::flatten]] jit::Tap* plan_axis(const Box& original, int of_class, jit::Tap* out) const {
    const Geometry geometry = geometry_;
    const Box box = original;
    const jit::Tap* const end = out + capacity(axis, box.pixels);
    const int plane = box.pixels[axis_y] * box.pixels[axis_x];
    const int pixel_step = axis == axis_y ? box.pixels[axis_x] : 1;
    const int group_step = axis == axis_y ? plane * shape.groups[axis_x] : plane;
    const int bin_step = shape.grouping == Grouping::per_bin ? group_step : 0;
    const auto next = [&] {
      if (out == end) fail("internal error: the taps of box {} outgrew their bound", box.row);
      return out++;
    };
    const int rows = axis == axis_y || shape.bins_apart ? shape.bins[axis_y] : 1;
    const int columns = axis == axis_x || shape.bins_apart ? shape.bins[axis_x] : 1;
    for (Bin bin{{0, 0}, of_class}; bin.at[axis_y] < rows; ++bin.at[axis_y]) {
      for (bin.at[axis_x] = 0; bin.at[axis_x] < columns; ++bin.at[axis_x]) {
        jit::Tap* header = next();
        const int base = bin.at[axis] * bin_step;
        geometry.taps(box, bin, axis, [&](int pixel, float weight, int cell = 0) {
          *next() = {base + cell * group_step + pixel * pixel_step, weight};
        });
        *header = {static_cast<int32_t>(out - header - 1), 0};
      }
    }
    return out;
  }

  Geometry geometry_;
};

/// The next bin of a stream.
inline const jit::Tap* next_bin(const jit::Tap* header) { return header + 1 + header->index; }
inline std::span<const jit::Tap> taps_of(const jit::Tap* header) {
  return {header + 1, next_bin(header)};
}

/// Moves `y` and `x` from a box's bin before `bin` on to `bin`, in row-major order.
inline void advance_to(int bin, const PoolShape& shape, const jit::Tap* first_x, const jit::Tap*& y,
                       const jit::Tap*& x) {
  const bool new_row = !shape.bins_apart && bin % shape.bins[axis_x] == 0;
  if (new_row || shape.bins_apart) y = next_bin(y);
  x = new_row ? first_x : next_bin(x);
}

}  // namespace roikit
