// An operator's example workload, as a description. The perf tool makes the values.
#pragma once

#include <string_view>
#include <vector>

#include "roikit/tensor.hpp"

namespace roikit {

/// Of a picture, where no feature map sets it.
constexpr double example_height = 800, example_width = 1200;

struct ExampleSizes {
  Shape map{};  ///< Of rank 0 if the operator has no feature map.
  /// Each is 0 if the operator takes no number of them.
  std::int64_t boxes = 0, classes = 0;
};

struct Example {
  Dialect dialect;
  ExampleSizes sizes;
  /// Where a map's channels follow from the classes: the attribute that holds their number, and the
  /// channels, which are `fixed_channels + channels_a_class * classes`.
  std::string_view classes_attribute{};
  int fixed_channels = 0, channels_a_class = 0;
};

struct ExampleInput {
  enum class Holds {
    activations,    ///< Standard normal values.
    deltas,         ///< Small values around 0.
    scores,         ///< In (0, 1]. One in a few hundred is high.
    logits,         ///< `numbers[1]` of them are above `numbers[0]`. With `classes`, class 0 has 0.
    corners,        ///< Boxes within `height` by `width` that crowd around a few objects.
    rotated_boxes,  ///< The same, as a centre, a size and an angle.
    priors,         ///< `[1, 2, 4 * P]`: corners as fractions, and then their variances.
    prediction,     ///< `[1, 4 + C, B]`: centres and sizes, and then scores.
    prediction_by_rows,  ///< The same as `[1, B, 4 + C]`.
    image_indices,       ///< They rise evenly through the `images`.
    class_ids,           ///< They go round the `classes`.
    places,              ///< In i32: pixels of a map that has `classes` of them, close together.
    /// `[N, Q, M, ..., 2]`: points near each query's own place, on levels whose height, width and
    /// number of points are `numbers`. If there is a query for each pixel, that is its place.
    locations,
    masks,     ///< In u8: `[R, H, W]`, each with one disc of ones.
    reals,     ///< `numbers`, over and over.
    integers,  ///< The same, in i64.
  };

  Shape shape;
  Holds holds = Holds::activations;
  double height = 0, width = 0;
  /// If boxes have one, their first column is the index of one of so many images.
  std::int64_t images = 0;
  std::int64_t classes = 0;
  std::vector<double> numbers{};
};

}  // namespace roikit
