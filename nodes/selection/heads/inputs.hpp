// Checks a stage's inputs, and turns them into what its kernels read.
#pragma once

#include "nodes/selection/heads/maps.hpp"
#include "runtime/operator.hpp"

namespace roikit {

/// The inputs of a stage that reads a pyramid: `image_sizes`, `anchors`, and then the maps of one
/// level after another.
struct PyramidInputs {
  static constexpr std::size_t first_map = 2;

  int maps_a_level;  ///< Scores, deltas, and maybe centerness.
  int64_t fewest_classes, most_classes;

  static std::vector<Port> ports();
  void check(Views given) const;
  HeadMaps maps_of(Views given) const;
  /// Of the maps of scores, which are all that must be read whole.
  int64_t score_bytes(std::span<const Shape> shapes, DataType type, Layout layout) const;

  /// Each level has half the sides of the one before. `logits` describes the scores but for their
  /// shape.
  std::vector<ExampleInput> example(const Shape& finest, int64_t classes,
                                    const ExampleInput& logits) const;
};

HeadMap head_map_of(const TensorView& map);

/// Refuses maps whose scores could not be numbered in 32 bits.
void check_score_places(int64_t places, int64_t lists);
/// An upper bound on the places that one image's scores take, in any layout or in tiles.
int64_t score_places(const Shape& map);

/// Refuses anything but one row, or a row for each of `images`.
void check_image_facts(std::string_view port, const Shape& shape, int64_t images,
                       int fewest_columns, int most_columns);
ImageFacts image_facts_of(const TensorView& given, Fault::Kind port);
ExampleInput example_image_sizes(int64_t images);

/// The least f32 score that is above a threshold, which PyTorch rounds to f32 first.
inline float least_above(double threshold) {
  return std::nextafter(static_cast<float>(threshold), INFINITY);
}

/// Estimated microseconds of a stage that reads so many bytes of scores.
double stage_cost(const PrimitiveDesc& desc, Isa isa, int64_t score_bytes, double passes);

}  // namespace roikit
