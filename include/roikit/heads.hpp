// Typed parameters of the operators that follow pooling and prior boxes in a detector's head.
// docs/operators.md leads to their inputs, outputs and rules.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "roikit/node.hpp"

namespace roikit {

struct MultiLevelRoiAlignParams {
  /// How `k = floor(canonical_level + log2(sqrt(area) / canonical_size))` picks a level.
  enum class Rule {
    octave_of_scale,  ///< The one whose scale is 2^-k. There is a scale for each level.
    place_in_list,    ///< Level k. There may be scales to spare, and a box of no area gives zeros.
  };

  int out_h = 1, out_w = 1;
  int sampling_ratio = 0;
  std::vector<float> scales{};  ///< Finest first.
  Rule rule = Rule::octave_of_scale;
  float canonical_size = 224;
  int canonical_level = 4;
  bool shifted = false;       ///< By half a pixel.
  bool indexed = true;        ///< `rois [R, 5]`, or else `[R, 4]` on one image.
  bool copies_boxes = false;  ///< To a second output.
};

struct RoiAlignRotatedParams {
  int out_h = 1, out_w = 1;
  float scale = 1;
  int sampling_ratio = 0;
  bool shifted = true;  ///< By half a pixel. If not, a box is at least one pixel large.
  bool clockwise = false, degrees = false;
  bool index_first = true;  ///< `rois [R, 6]`, or else `[R, 5]` and `batch_indices`.
};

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
};

struct NmsRotatedParams {
  bool clockwise = true;
  bool by_score = true;  ///< Across images and classes.
  DataType index_type = DataType::i64;
};

struct YoloBoxParams {
  std::vector<std::array<float, 2>> anchors{};  ///< Width and height.
  int classes = 1;
  float threshold = 0;
  int stride = 32;
  bool clip = true;
  float scale_xy = 1;
  bool iou_aware = false;
  float iou_factor = 0.5F;
};

struct RegionYoloParams {
  int regions = 1, coords = 4, classes = 1;
  bool softmax = false;
  int first_axis = 0, last_axis = 0;  ///< These and those between merge into one.
};

struct DetectionOutputParams {
  float iou_threshold = 0.45F, score_threshold = 0;
  int top_k = -1, keep_top_k = -1;  ///< Before and after suppression. Negative is no cut.
  int background = 0;               ///< -1 for none.
  bool best_class_only = false;     ///< The class that is written is then one less.
  bool centre_size = true;          ///< Or else `loc` moves the corners.
  bool share_location = true, variance_in_target = false;
  bool normalized = true;  ///< Or else priors are in pixels, each after a tag.
  int input_height = 1, input_width = 1;
  bool clip_before = false, clip_after = false;
};

struct GenerateProposalsParams {
  float min_size = 0, iou_threshold = 0.7F;
  int before = 6000, after = 1000;  ///< The most boxes of an image, around suppression.
  bool inclusive = false;           ///< A box's far edges count as pixels of it.
  DataType count_type = DataType::i64;
};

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
  float score_threshold = 0.25F;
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

ROIKIT_API NodePtr make_node(const MultiLevelRoiAlignParams& params);
ROIKIT_API NodePtr make_node(const RoiAlignRotatedParams& params);
ROIKIT_API NodePtr make_node(const NmsParams& params);
ROIKIT_API NodePtr make_node(const NmsRotatedParams& params);
ROIKIT_API NodePtr make_node(const YoloBoxParams& params);
ROIKIT_API NodePtr make_node(const RegionYoloParams& params);
ROIKIT_API NodePtr make_node(const DetectionOutputParams& params);
ROIKIT_API NodePtr make_node(const GenerateProposalsParams& params);
ROIKIT_API NodePtr make_node(const SelectDetectionsParams& params);

}  // namespace roikit
