// Typed parameters of the operators that are whole stages of a detector. docs/operators/stages.md
// has their inputs, outputs and rules.
#pragma once

#include <array>
#include <vector>

#include "roikit/operators.hpp"

namespace roikit {

/// Serves Anchors and DefaultBoxes: every cell of a level's map gets the same list of boxes.
struct AnchorsParams {
  enum class Grid {
    corners,  ///< Sizes are pixels. A cell's boxes lie around its corner, a whole stride apart.
    centres,  ///< Sizes are fractions of the picture. A cell's boxes lie around its centre.
  };
  struct Level {
    std::vector<std::array<float, 2>> sizes;  ///< Width and height.
    double step =
        0;  ///< For `centres`: pixels from cell to cell. With 0 the map spans the picture.
  };

  Grid grid = Grid::corners;
  std::vector<Level> levels;
};
ROIKIT_API NodePtr make_node(const AnchorsParams& params);

/// Proposals from one map, whose anchors the node lays out itself.
struct ProposalParams {
  enum class Form {
    caffe,       ///< OpenVINO's default. A box's far edges count as pixels of it.
    tensorflow,  ///< OpenVINO's other one, in which a box has y before x.
    opencv,      ///< `caffe` with no least size and no end marker. A score must be above 0.
  };

  Form form = Form::caffe;
  std::vector<float> ratios{0.5F, 1, 2}, scales{8, 16, 32};
  int base_size = 16, stride = 16;
  int before = 6000, after = 300;  ///< The most boxes of an image, around suppression.
  double iou_threshold = 0.7, min_size = 16;
  bool logits = false;  ///< Each anchor's two scores need a softmax.
  bool clip_before = true, clip_after = false, normalize = false;
  double centre_divisor = 1, size_divisor = 1;  ///< Of the deltas.
};
ROIKIT_API NodePtr make_node(const ProposalParams& params);

/// Proposals from a pyramid, as torchvision's region proposal network makes them.
struct PyramidProposalParams {
  int before = 1000;  ///< The most candidates of a level.
  int after = 1000;   ///< The most proposals of an image.
  double iou_threshold = 0.7, score_threshold = 0, min_size = 1e-3;
};
ROIKIT_API NodePtr make_node(const PyramidProposalParams& params);

struct RoiDetectionsParams {
  double score_threshold = 0.05, iou_threshold = 0.5;
  int most = 100;                                ///< Detections in an image.
  std::array<double, 4> divisors{10, 10, 5, 5};  ///< Of the deltas.
};
ROIKIT_API NodePtr make_node(const RoiDetectionsParams& params);

struct DenseDetectionsParams {
  enum class Model {
    retinanet,  ///< A sigmoid for each class.
    fcos,       ///< The same with centerness. A box is its sides' distances from the anchor.
    ssd,        ///< A softmax, whose class 0 is the background.
  };

  Model model = Model::retinanet;
  double score_threshold = 0.05, iou_threshold = 0.5;
  int before = 1000;      ///< The most candidates of a level or, for `ssd`, of a class.
  int most = 300;         ///< Detections in an image.
  bool rectifies = true;  ///< For `fcos`: the deltas have yet to go through its ReLU.
};
ROIKIT_API NodePtr make_node(const DenseDetectionsParams& params);

}  // namespace roikit
