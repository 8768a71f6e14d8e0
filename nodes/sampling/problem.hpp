// One call of DeformableAttention or of its gradient, as every kernel sees it.
#pragma once

#include "base/elements.hpp"
#include "base/fault.hpp"
#include "nodes/sampling/geometry.hpp"

namespace roikit::sampling {

using Params = DeformableAttentionParams;

constexpr int max_levels = 64;                  ///< They travel in a CUDA kernel's arguments.
constexpr int max_points = 1024;                ///< Of a head, on all levels.
constexpr int64_t max_side = int64_t{1} << 20;  ///< Coordinates in f32 still have a fraction.
/// Of all levels. A corner one row past the last still fits in 32 bits.
constexpr int64_t max_pixels = int64_t{1} << 30;

/// A level, and the end of its points among a head's.
struct LevelOfPoints {
  Level level;
  int32_t points_end;
};

/// The inputs that describe the levels.
struct LevelInputs {
  const void *shapes, *starts;
  DataType shapes_type, starts_type;

  ROIKIT_HOST_DEVICE int64_t start_of(int index) const {
    return load_integer(starts, starts_type, index);
  }

  /// Leaves `level` alone if it does not fit in `pixels`.
  ROIKIT_HOST_DEVICE Fault read(int index, int64_t start, int64_t pixels, Level& level) const {
    const int64_t height = load_integer(shapes, shapes_type, int64_t{2} * index);
    const int64_t width = load_integer(shapes, shapes_type, int64_t{2} * index + 1);
    const int64_t side = height < 1 || height > max_side ? height : width;
    if (side < 1 || side > max_side) return {Fault::level_side, index, side, max_side};
    const int64_t last_start = pixels - height * width;
    if (last_start < 0) return {Fault::level_size, index, height * width, pixels};
    if (start < 0 || start > last_start) return {Fault::level_start, index, start, last_start};
    level = {static_cast<int32_t>(height), static_cast<int32_t>(width),
             static_cast<int32_t>(start)};
    return {};
  }
};

/// A *row* is one head of one query, and they count on through the images.
struct Problem {
  int64_t images, pixels, heads, channels, queries;
  int level_count, points;
  DataType type;  ///< Of `value`, of the output, and of the gradients of both.
  const void* value;
  Reals locations, weights;
  bool discrete;
  NanFrom nan_from;
  LevelInputs level_inputs;
  /// Each `level` is unset until `read_levels`.
  LevelOfPoints levels[max_levels];  // NOLINT(modernize-avoid-c-arrays): also for device code

  /// `inputs` are those of the forward node, and have passed `check_shapes`.
  static Problem of(const Params& params, Views inputs);
  /// For level inputs on the host. It refuses levels that do not fit.
  Problem& read_levels();

  int64_t rows() const { return images * queries * heads; }
  ROIKIT_HOST_DEVICE int64_t row_of(int64_t image, int64_t query, int64_t head) const {
    return (image * queries + query) * heads + head;
  }
  /// Where the channels of a head start, in `value`.
  ROIKIT_HOST_DEVICE int64_t element_of(int64_t image, int64_t pixel, int64_t head) const {
    return ((image * pixels + pixel) * heads + head) * channels;
  }

  /// Point `k` of a row. `its_levels` is `levels`, or a copy.
  template <class Real>
  ROIKIT_HOST_DEVICE Point<Real> point(const LevelOfPoints* its_levels, int64_t row, int k) const {
    const int64_t at = row * points + k;
    Real u, v, weight;
    // One test for the usual types lets a GPU start all three loads together.
    if (locations.type == DataType::f32 && weights.type == DataType::f32) {
      u = static_cast<const float*>(locations.data)[2 * at];
      v = static_cast<const float*>(locations.data)[2 * at + 1];
      weight = static_cast<const float*>(weights.data)[at];
    } else {
      u = locations.as<Real>(2 * at);
      v = locations.as<Real>(2 * at + 1);
      weight = weights.as<Real>(at);
    }
    while (k >= its_levels->points_end) ++its_levels;
    return discrete ? locate<true>(its_levels->level, u, v, weight, nan_from)
                    : locate<false>(its_levels->level, u, v, weight, nan_from);
  }
};

/// What the gradient node has beside its forward node's inputs.
struct GradientTensors {
  const void* of_output;
  void *of_value, *of_locations, *of_weights;

  static GradientTensors of(const Call& call) {
    return {call.inputs[0].data(), call.outputs[0].data(), call.outputs[1].data(),
            call.outputs[2].data()};
  }

  template <class Real>
  ROIKIT_HOST_DEVICE void store(const Problem& p, int64_t point, const Gradients<Real>& by) const {
    store_real<Real>(of_locations, p.locations.type, 2 * point, by.u);
    store_real<Real>(of_locations, p.locations.type, 2 * point + 1, by.v);
    store_real<Real>(of_weights, p.weights.type, point, by.weight);
  }
};

/// The forward node's inputs, among the gradient node's.
inline Views after_the_gradient(Views inputs) { return {inputs.data() + 1, inputs.size() - 1}; }

void check_shapes(const Params& params, Views inputs);

}  // namespace roikit::sampling
