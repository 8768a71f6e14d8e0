// Turns a geometry into the tap streams that the pooling kernel reads.
#pragma once

#include <cstring>

#include "base/fail.hpp"
#include "nodes/pooling/problem.hpp"

namespace roikit {

/// A box's plan: its y stream, and right after it its x stream.
struct Streams {
  jit::Tap *y, *x, *end;
};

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
  /// Such a stream holds at most 16 MiB. A box that could need more is pooled with no plan.
  static constexpr int64_t most_varying_taps = int64_t{1} << 21;
  virtual bool is_too_large(const Box& /*box*/) const { return false; }
  virtual void pool_unplanned(const PoolProblem& /*problem*/, int64_t /*row*/) const {}
  /// Writes a box's streams from `out` on. It may spoil the rest of the room that they could take.
  virtual Streams plan(const PoolProblem& problem, int64_t row, int of_class,
                       jit::Tap* out) const = 0;
  /// If the shape `is_window`: those of a box's rows of bins, and then those of its columns.
  virtual void windows(const PoolProblem& /*problem*/, int64_t /*row*/, Window* /*out*/) const {}

  const PoolShape shape;
  const float scale;
};

/// What a geometry emits the taps of one axis to.
struct TapWriter {
  jit::Tap* out;
  const jit::Tap* end;
  int64_t row;
  int pixel_step, group_step, base = 0;

  jit::Tap* next() {
    if (out == end) fail("internal error: the taps of box {} outgrew their bound", int64_t{row});
    return out++;
  }
  void operator()(int pixel, float weight, int cell = 0) {
    *next() = {base + cell * group_step + pixel * pixel_step, weight};
  }
  /// Writes taps by the handful, too many as a rule: a loop of uneven length would be mispredicted.
  void window(const Window& pixels, float weight) {
    constexpr int handful = 8;
    const int length = length_of(pixels);
    if (end - out < int64_t{length} + handful) {
      for (int pixel = pixels.low; pixel < pixels.high; ++pixel) (*this)(pixel, weight);
      return;
    }
    using Pair [[gnu::vector_size(2 * sizeof(jit::Tap))]] = uint32_t;  // which may wrap
    const auto step = static_cast<uint32_t>(pixel_step), bits = bits_as<uint32_t>(weight);
    const uint32_t first = base + pixels.low * step;
    Pair pair{first, bits, first + step, bits};
    int done = 0;
    do {
      for (int k = 0; k < handful; k += 2, pair += Pair{2 * step, 0, 2 * step, 0}) {
        std::memcpy(static_cast<void*>(out + done + k), &pair, sizeof(pair));
      }
    } while ((done += handful) < length);
    out += length;
  }
};

template <class Geometry>
class GeometryPlanner : public Planner {
 public:
  explicit GeometryPlanner(const Geometry& geometry)
      : Planner(geometry.shape, geometry.scale), geometry_(geometry) {}

  int64_t capacity(int axis, const int* pixels) const override {
    return stream_bins(axis) + geometry_.max_taps(axis, pixels[axis]);
  }

  // Works on copies, so that the compiler knows that writing a tap changes neither.
  [[gnu::flatten]] Streams plan(const PoolProblem& problem, int64_t row, int of_class,
                                jit::Tap* out) const override {
    const Geometry geometry = geometry_;
    const Box box = problem.box(row);
    jit::Tap* const x = plan_axis<axis_y>(geometry, box, of_class, out);
    return {out, x, plan_axis<axis_x>(geometry, box, of_class, x)};
  }

  [[gnu::flatten]] void windows(const PoolProblem& problem, int64_t row,
                                Window* out) const override {
    if constexpr (requires(Box box) { geometry_.window(box, Bin{}, axis_y); }) {
      const Geometry geometry = geometry_;
      const Box box = problem.box(row);
      const int rows = geometry.shape.bins[axis_y], columns = geometry.shape.bins[axis_x];
      for (int y = 0; y < rows; ++y) out[y] = geometry.window(box, Bin{{y, 0}}, axis_y);
      for (int x = 0; x < columns; ++x) out[rows + x] = geometry.window(box, Bin{{0, x}}, axis_x);
    }
  }

 protected:
  const Geometry& geometry() const { return geometry_; }

 private:
  template <int axis>
  jit::Tap* plan_axis(const Geometry& geometry, const Box& box, int of_class, jit::Tap* out) const {
    const int plane = box.pixels[axis_y] * box.pixels[axis_x];
    TapWriter writer{.out = out,
                     .end = out + capacity(axis, box.pixels),
                     .row = box.row,
                     .pixel_step = axis == axis_y ? box.pixels[axis_x] : 1,
                     .group_step = axis == axis_y ? plane * shape.groups[axis_x] : plane};
    const int bin_step = shape.grouping == Grouping::per_bin ? writer.group_step : 0;
    const int rows = axis == axis_y || shape.bins_apart ? shape.bins[axis_y] : 1;
    const int columns = axis == axis_x || shape.bins_apart ? shape.bins[axis_x] : 1;
    for (Bin bin{{0, 0}, of_class}; bin.at[axis_y] < rows; ++bin.at[axis_y]) {
      for (bin.at[axis_x] = 0; bin.at[axis_x] < columns; ++bin.at[axis_x]) {
        jit::Tap* header = writer.next();
        writer.base = bin.at[axis] * bin_step;
        geometry.taps(box, bin, axis, writer);
        *header = {static_cast<int32_t>(writer.out - header - 1), 0};
      }
    }
    return writer.out;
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
