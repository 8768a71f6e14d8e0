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
};
ROIKIT_API NodePtr make_node(const NmsParams& params);

struct NmsRotatedParams {
  bool clockwise = true;
  bool by_score = true;  ///< Across images and classes.
  DataType index_type = DataType::i64;
};
ROIKIT_API NodePtr make_node(const NmsRotatedParams& params);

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
  /// Whether the last extra column is an angle. It must be said if there is just one.
  std::optional<bool> rotated{};
  bool inclusive = false;    ///< A score or an IoU that equals its threshold reaches it.
  bool any_corners = false;  ///< Suppression sorts the two values of each axis first.
};
ROIKIT_API NodePtr make_node(const SelectDetectionsParams& params);

}  // namespace roikit
