// Typed parameters of the operators that bring masks and keypoints onto a picture.
// docs/operators/masks.md has their inputs, outputs and rules.
#pragma once

#include <optional>

#include "roikit/operators.hpp"

namespace roikit {

enum class MaskOutput {
  full,         ///< Each mask is as large as the picture.
  cropped,      ///< Each is cut to its window, outside which it is zero.
  run_lengths,  ///< Each is COCO's compressed text.
};

struct PasteMasksParams {
  /// The box is rounded to whole pixels, and the mask resized to those. Or else each pixel samples
  /// the mask where its centre lies.
  bool on_whole_pixels = true;
  int padding = 1;  ///< On whole pixels: zeros around the mask, for which the box grows.
  /// A pixel is true if it reaches this. A negative one gives bytes, in which 255 stands for 1.
  /// Without one, the output holds the probabilities.
  std::optional<double> threshold{};
  MaskOutput output = MaskOutput::full;
};
ROIKIT_API NodePtr make_node(const PasteMasksParams& params);

struct PrototypeMasksParams {
  enum class Resolution {
    of_prototypes,  ///< The boxes are scaled down to it.
    of_input,       ///< That of the network's input, in which the boxes lie.
    of_picture,     ///< That of the picture before its letterbox, in which the boxes lie.
  };

  Resolution resolution = Resolution::of_input;
  MaskOutput output = MaskOutput::full;
};
ROIKIT_API NodePtr make_node(const PrototypeMasksParams& params);

/// Cuts the letterbox off whole masks, and resizes them to the picture.
struct ScaleMasksParams {
  bool as_bytes = true;  ///< Fractions are cut off. Or else the output is f32.
  MaskOutput output = MaskOutput::full;
};
ROIKIT_API NodePtr make_node(const ScaleMasksParams& params);

/// The same for the coordinates of boxes or keypoints.
struct ScaleCoordinatesParams {
  enum class Row {
    corners,           ///< They are clipped to the picture.
    centre_and_size,   ///< They are not clipped.
    points,            ///< Pairs of x and y, which are clipped.
    points_with_score  ///< Each pair has a third number, which stays.
  };

  Row row = Row::corners;
  /// The picture filled the whole input, with no letterbox. Nothing is then clipped.
  bool is_stretched = false;
};
ROIKIT_API NodePtr make_node(const ScaleCoordinatesParams& params);

struct MaskIouParams {
  double eps = 1e-7;  ///< It is added to the union.
};
ROIKIT_API NodePtr make_node(const MaskIouParams& params);

struct HeatmapKeypointsParams {};
ROIKIT_API NodePtr make_node(const HeatmapKeypointsParams& params);

}  // namespace roikit
