// Typed parameters of the operators that compare, rank and select boxes.
// docs/operators/selection.md has their inputs, outputs and rules.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "roikit/operators.hpp"

namespace roikit {

struct PairwiseIouParams {
  enum class Metric { plain, generalized, distance, complete };
  enum class Format { corners, corner_and_size, centre_and_size };

  Metric metric = Metric::plain;
  Format format = Format::corners;
  double eps = 1e-7;  ///< Keeps the distance and complete metrics from dividing by 0.
};
ROIKIT_API NodePtr make_node(const PairwiseIouParams& params);

/// A box is its centre, its size and an angle.
struct RotatedIouParams {
  bool in_degrees = false;
  bool clockwise = true;    ///< The way that a positive angle turns, with y pointing down.
  bool over_first = false;  ///< The common area is divided by the first box's, not by the union.
  bool aligned = false;     ///< Each box meets just the one in the same row.
};
ROIKIT_API NodePtr make_node(const RotatedIouParams& params);

struct NmsParams {
  enum class Encoding {
    corners,
    any_corners,  ///< The two values of each axis are sorted first.
    centre,
  };

  /// ONNX's inputs, with the thresholds among them. Or else one list, with optional groups.
  bool per_class = false;
  Encoding encoding = Encoding::corners;
  double iou_threshold = 0.5;  ///< For one list.
  /// OpenVINO's form of `per_class`: it has NmsRotated's outputs, an IoU that equals the threshold
  /// suppresses, and a score threshold that is left out is 0.
  bool with_scores = false;
  bool by_score = false;  ///< With scores: rows go by score, across images and classes.
  DataType index_type = DataType::i64;  ///< With scores.
  bool over_smaller = false;  ///< The common area is divided by the smaller box's, not the union.
};
ROIKIT_API NodePtr make_node(const NmsParams& params);

struct NmsRotatedParams {
  bool clockwise = true;
  bool by_score = true;  ///< Across images and classes.
  DataType index_type = DataType::i64;
  /// OpenVINO's inputs and outputs. Or else one list with optional groups, as in Nms.
  bool per_class = true;
  bool in_degrees = false;
  double iou_threshold = 0.5;  ///< For one list.
  bool with_boxes = false;     ///< For one list: the kept boxes and their scores come first.
};
ROIKIT_API NodePtr make_node(const NmsRotatedParams& params);

/// A kept box multiplies the score of each other one by a function of their IoU, `q`.
struct SoftNmsParams {
  enum class Decay {
    gaussian,  ///< exp(-q² / sigma).
    linear,    ///< 1 - q, from the threshold on.
    to_zero,   ///< 0, from the threshold on.
  };
  enum class Form {
    mmcv,      ///< One list of corners. Its best box is kept, whatever its score.
    opencv,    ///< One list of a corner and a size. An IoU must be above its threshold.
    openvino,  ///< The ports of Nms with scores, among whose inputs are all the numbers below.
  };

  Form form = Form::mmcv;
  Decay decay = Decay::linear;
  double iou_threshold = 0.3, sigma = 0.5, score_threshold = 1e-3;
  int most = 0;                           ///< The boxes to keep; 0 for all.
  bool inclusive = false;                 ///< A box's far edges count as pixels of it.
  bool centres = false, by_score = true;  ///< These and the next are for `openvino`.
  DataType index_type = DataType::i64;
};
ROIKIT_API NodePtr make_node(const SoftNmsParams& params);

struct DetectionOutputParams {
  enum class Form {
    openvino,  ///< Priors in pixels each follow a tag, and are divided by the input's size.
    opencv,  ///< Boxes in pixels stay so, and their sides count one more. Rows have no end marker.
  };

  double iou_threshold = 0.45, score_threshold = 0;
  int top_k = -1, keep_top_k = -1;  ///< Before and after suppression. Negative is no cut.
  int background = 0;               ///< -1 for none.
  bool best_class_only = false;     ///< The class that is written is then one less.
  bool centre_size = true;          ///< Or else `loc` moves the corners.
  bool share_location = true, variance_in_target = false;
  bool normalized = true;  ///< Or else priors are in pixels.
  int input_height = 1, input_width = 1;
  bool clip_before = false, clip_after = false;
  int classes = 0;  ///< What the inputs must have; 0 for any number.
  Form form = Form::openvino;
  double objectness_threshold = 0;  ///< For RefineDet's two further inputs.
  bool by_score = false;            ///< An image's rows go by score, and not by class.
  bool y_first = false;             ///< In `loc`.
};
ROIKIT_API NodePtr make_node(const DetectionOutputParams& params);

struct GenerateProposalsParams {
  double min_size = 0, iou_threshold = 0.7;
  int before = 6000, after = 1000;  ///< The most boxes of an image, around suppression.
  bool inclusive = false;           ///< A box's far edges count as pixels of it.
  DataType count_type = DataType::i64;
};
ROIKIT_API NodePtr make_node(const GenerateProposalsParams& params);

struct SelectDetectionsParams {
  enum class Source {
    boxes_and_scores,    ///< `[N, B, 4]` or `[N, B, 1 or C, 4]`, and `[N, B, C]`.
    yolo_v5,             ///< `[N, B, 5 + C + E]`: box, objectness, classes and extra columns.
    yolo_v8,             ///< `[N, 4 + C + E, B]`.
    yolo_by_shape,       ///< The one that the shape and `classes` leave no doubt of.
    yolo_v8_transposed,  ///< `[N, B, 4 + C + E]`.
    end_to_end,          ///< `[N, B, 6 + E]`: corners, score and class. Nothing is suppressed.
    yolo_v5_or_v8,       ///< Of these two, the one whose B is the longer axis.
  };

  Source source = Source::boxes_and_scores;
  bool centres = false;  ///< A box is its centre and size. Outputs are always corners.
  bool logits = false;   ///< Scores need a sigmoid.
  double score_threshold = 0.25;
  double iou_threshold = 0.45;
  bool best_class_only = false, across_classes = false;
  int background = -1;
  int most = 100;                   ///< Detections in an image.
  int most_candidates = INT32_MAX;  ///< That go into suppression.
  /// C. With it a YOLO tensor may have extra columns, which a sixth output carries along.
  int classes = 0;
  /// Other classes are dropped, after each box's best class is chosen.
  std::optional<std::vector<int>> wanted_classes{};
  /// Whether the last extra column is an angle. It must be said if there is just one. Such boxes
  /// stay centres and sizes, and any better candidate suppresses them, by ProbIoU.
  std::optional<bool> rotated{};
  bool inclusive = false;     ///< A score or an IoU that equals its threshold reaches it.
  bool any_corners = false;   ///< Suppression sorts the two values of each axis first.
  bool checks_scores = true;  ///< A YOLO tensor's score that is well outside [0, 1] is an error.
  bool as_rows = false;       ///< One output holds each box with its score, class and extras.
};
ROIKIT_API NodePtr make_node(const SelectDetectionsParams& params);

/// The best pairs of a box and a class, of a head that needs no suppression.
struct TopDetectionsParams {
  enum class Source {
    rows,      ///< `[N, B, 4 + C + E]`: corners, scores and extra columns.
    sigmoids,  ///< Logits `[N, B, C]`, and centres and sizes `[N, B, 4]`.
    /// The same, where a box offers its best class but the last, and boxes keep their order.
    softmax,
  };

  Source source = Source::rows;
  double score_threshold = 0.25;
  int most = 300;   ///< Detections in an image. With 0, as many as it has boxes.
  int classes = 0;  ///< C, for `rows`. With it they may have extra columns.
  bool best_class_only = false;
  bool as_rows = false;  ///< As in SelectDetections.
};
ROIKIT_API NodePtr make_node(const TopDetectionsParams& params);

}  // namespace roikit
