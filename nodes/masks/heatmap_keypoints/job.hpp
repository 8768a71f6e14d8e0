// HeatmapKeypoints' geometry and its search, for the CPU and the GPU.
//
// A map is resized down its columns first. That gives a *line* for each row of the box, with a
// value for each of the map's columns. Between two of those a pixel can rise only so far above
// them, so most stretches of most lines cannot hold the peak, and are never resized.
#pragma once

#include "nodes/keys.hpp"
#include "nodes/masks/plane.hpp"
#include "nodes/masks/rows.hpp"
#include "roikit/masks.hpp"

namespace roikit::masks {

/// One side of a box.
template <class Real>
struct CubicAxis {
  Real start, length;
  int pixels, of_map;
  Real scale;

  struct Taps {
    int first, last_of_map;
    Real weights[4];

    /// `value(place)` reads the map. Past its ends, the nearest pixel stands in.
    template <class Value>
    ROIKIT_HOST_DEVICE Real sum(const Value& value) const {
      return weights[0] * value(place(0)) + weights[1] * value(place(1)) +
             weights[2] * value(place(2)) + weights[3] * value(place(3));
    }
    ROIKIT_HOST_DEVICE int place(int tap) const {
      return lesser(greater(first + tap, 0), last_of_map);
    }
  };

  ROIKIT_HOST_DEVICE static CubicAxis of(Real from, Real to, int of_map) {
    const Real length = greater(to - from, 1), pixels = std::ceil(length);
    return {from, length, static_cast<int>(pixels), of_map, static_cast<Real>(of_map) / pixels};
  }

  /// Keys' kernel, with the slope of -0.75 that PyTorch gives it.
  ROIKIT_HOST_DEVICE Taps at(int pixel) const {
    const auto near = [](Real d) { return (Real{1.25} * d - Real{2.25}) * d * d + 1; };
    const auto far = [](Real d) { return ((Real{-0.75} * d + Real{3.75}) * d - 6) * d + 3; };
    const Real place = scale * (static_cast<Real>(pixel) + Real{0.5}) - Real{0.5};
    const Real low = std::floor(place), t = place - low;
    return {static_cast<int>(low) - 1, of_map - 1, {far(t + 1), near(t), near(1 - t), far(2 - t)}};
  }

  /// The pixels between the map's pixel `low` and the next, and one more at each end for rounding.
  ROIKIT_HOST_DEVICE Range between(int low) const {
    const auto pixel_at = [&](int own) {
      return static_cast<int>((static_cast<Real>(own) + Real{0.5}) / scale);
    };
    return {greater(pixel_at(low) - 1, 0), lesser(pixel_at(low + 1) + 2, pixels)};
  }
  ROIKIT_HOST_DEVICE int nearest_to(int of_the_map) const {
    return lesser(static_cast<int>((static_cast<Real>(of_the_map) + Real{0.5}) / scale),
                  pixels - 1);
  }

  ROIKIT_HOST_DEVICE Real coordinate_of(int pixel) const {
    return (static_cast<Real>(pixel) + Real{0.5}) * (length / static_cast<Real>(pixels)) + start;
  }
};

/// No pixel between the middle two of four values of a line is higher.
ROIKIT_HOST_DEVICE inline float bound_between(float before, float low, float high, float after) {
  // The two outer weights are negative, and together at least -3 / 16.
  constexpr float overshoot = 0.1875F, rounding = 1e-5F;
  const float top = greater(low, high), bottom = lesser(before, after);
  const float size = greater(fabsf(low), fabsf(high)) + greater(fabsf(before), fabsf(after));
  return top + overshoot * greater(top - bottom, 0) + rounding * size;
}

/// Whether sums of such values cannot overflow, so that bounds hold. A NaN is not.
ROIKIT_HOST_DEVICE inline bool is_tame(float value) { return fabsf(value) < 1e30F; }

/// The better of `best` and one row's pixels, whose keys hold their places in the box. `line(column
/// of the map)` gives a value. Pixels that cannot reach `best` are passed over if `may_skip`.
template <class Line>
ROIKIT_HOST_DEVICE Key search_row(const CubicAxis<float>& x, int row, const Line& line, Key best,
                                  bool may_skip) {
  const auto take = [&](Range pixels) {
    for (int pixel = pixels.first; pixel < pixels.end; ++pixel)
      best = greater(key_of(x.at(pixel).sum(line), static_cast<uint32_t>(row * x.pixels + pixel)),
                     best);
  };
  if (!may_skip) {
    take({0, x.pixels});
    return best;
  }
  float before = line(0), low = before, high = before;
  int done = 0;
  for (int column = -1; column < x.of_map; ++column) {
    const float after = line(lesser(column + 2, x.of_map - 1));
    if (bound_between(before, low, high, after) >= score_of(best)) {
      const Range pixels = x.between(column);
      take({greater(pixels.first, done), pixels.end});
      done = pixels.end;
    }
    before = low;
    low = high;
    high = after;
  }
  return best;
}

struct KeypointJob {
  /// A flat map is searched pixel by pixel, so a box's size must have a limit.
  static constexpr int longest_side = 1 << 14;

  Reals maps, boxes;
  Rows rows;
  int64_t keypoints;  ///< Of a box.
  Size map;
  void *points, *scores;

  static KeypointJob of(Views inputs, Views outputs) {
    const Shape& shape = inputs[0].shape();
    return {.maps = {inputs[0].data(), inputs[0].type()},
            .boxes = {inputs[1].data(), inputs[1].type()},
            .rows = {shape[0], shape[0], RowCounts(inputs)},
            .keypoints = shape[1],
            .map = {static_cast<int>(shape[2]), static_cast<int>(shape[3])},
            .points = outputs.empty() ? nullptr : outputs[0].data(),
            .scores = outputs.empty() ? nullptr : outputs[1].data()};
  }

  /// Whether it gets keypoints, and not zeros.
  template <class Real>
  ROIKIT_HOST_DEVICE bool is_sound(int64_t box) const {
    const auto c = CornersOf<Real>::at(boxes, 4 * box);
    return rows.is_valid(box) && std::isfinite(c.x1) && std::isfinite(c.y1) &&
           std::isfinite(c.x2) && std::isfinite(c.y2);
  }

  ROIKIT_HOST_DEVICE Fault fault_of(int64_t box) const {
    if (!is_sound<double>(box)) return rows.fault_of(box);
    const auto c = CornersOf<double>::at(boxes, 4 * box);
    const double side = greater(c.x2 - c.x1, c.y2 - c.y1);
    if (side <= longest_side) return {};
    return {Fault::box_side, box, bits_as<uint32_t>(static_cast<float>(side)), longest_side};
  }

  template <class Real>
  struct Axes {
    CubicAxis<Real> x, y;
  };
  template <class Real>
  ROIKIT_HOST_DEVICE Axes<Real> axes_of(int64_t box) const {
    const auto c = CornersOf<Real>::at(boxes, 4 * box);
    return {CubicAxis<Real>::of(c.x1, c.x2, map.width),
            CubicAxis<Real>::of(c.y1, c.y2, map.height)};
  }

  /// `plane` counts the maps of all boxes.
  template <class Real>
  ROIKIT_HOST_DEVICE Real line_at(int64_t plane, const typename CubicAxis<Real>::Taps& down,
                                  int column) const {
    return down.sum([&](int row) {
      return maps.as<Real>(plane * map.pixels() + int64_t{row} * map.width + column);
    });
  }
  template <class Real>
  ROIKIT_HOST_DEVICE Real value_at(int64_t plane, const Axes<Real>& axes, int row,
                                   int column) const {
    const auto down = axes.y.at(row);
    return axes.x.at(column).sum([&](int own) { return line_at<Real>(plane, down, own); });
  }

  /// The box's pixel that is nearest to a pixel of the map, as a key to start a search with.
  ROIKIT_HOST_DEVICE Key key_near(int64_t plane, const Axes<float>& axes,
                                  int64_t of_the_map) const {
    const int row = axes.y.nearest_to(static_cast<int>(of_the_map / map.width));
    const int column = axes.x.nearest_to(static_cast<int>(of_the_map % map.width));
    return key_of(value_at(plane, axes, row, column),
                  static_cast<uint32_t>(row * axes.x.pixels + column));
  }

  template <class Real>
  ROIKIT_HOST_DEVICE void write(int64_t plane, Real x, Real y, Real visible, Real score) const {
    Real* const point = static_cast<Real*>(points) + 3 * plane;
    point[0] = x;
    point[1] = y;
    point[2] = visible;
    static_cast<Real*>(scores)[plane] = score;
  }
  template <class Real>
  ROIKIT_HOST_DEVICE void write(int64_t plane, const Axes<Real>& axes, int64_t pixel,
                                Real score) const {
    write<Real>(plane, axes.x.coordinate_of(static_cast<int>(pixel % axes.x.pixels)),
                axes.y.coordinate_of(static_cast<int>(pixel / axes.x.pixels)), 1, score);
  }
};

std::unique_ptr<Kernel> make_cpu_keypoints(Isa isa);
std::unique_ptr<Kernel> make_cuda_keypoints(const std::string& label);

}  // namespace roikit::masks
