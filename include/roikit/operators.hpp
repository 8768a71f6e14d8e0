// Creates nodes, from an engine's attributes or from typed parameters. docs/operators.md has the
// inputs, attributes and dialects of each operator.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "roikit/attributes.hpp"
#include "roikit/node.hpp"

namespace roikit {

/// `op` is roikit's name for the operator, or an engine's. A number or a flag may come as text.
ROIKIT_API NodePtr make_node(std::string_view op, Dialect dialect, const Attributes& attributes);

/// Why `make_node`, or then `descriptors` on any `inputs` given, would be refused. Never throws.
ROIKIT_API std::optional<std::string> why_unsupported(std::string_view op, Dialect dialect,
                                                      const Attributes& attributes,
                                                      Descs inputs = {},
                                                      const Options& options = {}) noexcept;

/// Restates torchvision's `output_size`, `spatial_scale`, `sampling_ratio`, `aligned` and `scales`
/// as the dialect's own attributes. Other entries pass unchanged.
ROIKIT_API Attributes in_dialect(std::string_view op, Dialect dialect, Attributes attributes);

/// Leaves out the entries that the dialect has no use for. It is for a host whose layers hold other
/// settings beside their attributes.
ROIKIT_API Attributes known_attributes(std::string_view op, Dialect dialect,
                                       const Attributes& attributes);

struct OperatorInfo {
  std::string name;
  std::vector<Dialect> dialects;
};

ROIKIT_API std::vector<OperatorInfo> operators();

/// How boxes name their images.
enum class BoxFormat {
  separate_indices,  ///< Two inputs: `rois [R, 4]` and `batch_indices [R]`.
  index_first,       ///< One input: `rois [R, 5]`.
  index_first_4d,    ///< The same, which may also be [R, 5, 1, 1], [R, 1, 5, 1] or [R, 1, 1, 5].
  no_index,          ///< One input: `rois [R, 4]`, all on image 0.
};

/// What a batch index outside [0, N) does.
enum class BadIndex {
  refuse,
  minus_one_ends_list,  ///< At -1 that row and all later ones are zeros. Others are refused.
  zero_row,
};

struct RoiAlignParams {
  /// How a box corner `v` lands on the map.
  enum class Alignment {
    plain,    ///< `v * scale`, and the box is at least one pixel large.
    shifted,  ///< `v * scale - 0.5`
    centred,  ///< `(v + 0.5) * scale - 0.5`
  };
  enum class Mode {
    average,
    max_corner,  ///< The largest weighted corner of any sample.
    max_sample,  ///< The largest interpolated sample, but never below 0.
  };

  int out_h = 1, out_w = 1;
  double scale = 1;
  int sampling_ratio = 0;  ///< Samples a bin on each axis; 0 is about one a pixel.
  Alignment alignment = Alignment::shifted;
  Mode mode = Mode::average;
  /// Sample i of g lies at `(i + 0.5) * (bin / g)`, not at `((i + 0.5) * bin) / g`. They differ by
  /// a rounding, which can move a sample off the map.
  bool divide_first = false;
  BoxFormat boxes = BoxFormat::separate_indices;
  BadIndex bad_index = BadIndex::refuse;
};
ROIKIT_API NodePtr make_node(const RoiAlignParams& params);

/// RoiAlign's `shifted` average, in which each bin reads channels of its own.
struct PsRoiAlignParams {
  int out_h = 1, out_w = 1;
  double scale = 1;
  int sampling_ratio = 0;
  BoxFormat boxes = BoxFormat::index_first;
  BadIndex bad_index = BadIndex::refuse;
  bool vote = false;  ///< The output is the mean of each box's bins, `[R, C, 1, 1]`.
};
ROIKIT_API NodePtr make_node(const PsRoiAlignParams& params);

struct RoiPoolParams {
  enum class Method {
    max,         ///< The largest pixel of a bin, whose edges are worked out in f32.
    max_exact,   ///< The same, with edges in exact arithmetic.
    bilinear,    ///< One read a bin. Boxes are fractions of the map, and `scale` is ignored.
    max_summed,  ///< `max`, but a bin's near edge is rounded down after the corner is added, in
                 ///< f32.
  };

  int out_h = 1, out_w = 1;
  double scale = 1;
  Method method = Method::max;
  BoxFormat boxes = BoxFormat::index_first;
  BadIndex bad_index = BadIndex::refuse;
};
ROIKIT_API NodePtr make_node(const RoiPoolParams& params);

struct PsRoiPoolParams {
  enum class Mode {
    average,  ///< Corners are scaled and then rounded. It omits the last row and column.
    average_round_first,  ///< Corners are rounded and then scaled.
    bilinear,             ///< Boxes are fractions of the map, cut into cells.
  };

  int out_h = 1, out_w = 1;
  double scale = 1;
  Mode mode = Mode::average;
  int out_channels = 0;  ///< 0 takes them from the input.
  int cells_y = 1, cells_x = 1;
  BoxFormat boxes = BoxFormat::index_first;
  BadIndex bad_index = BadIndex::refuse;
  bool vote = false;  ///< The output is the mean of each box's bins, `[R, C, 1, 1]`.
};
ROIKIT_API NodePtr make_node(const PsRoiPoolParams& params);

struct DeformablePsRoiPoolParams {
  int out_channels = 1, out_size = 1;
  double scale = 1;
  int samples_y = 1, samples_x = 1;  ///< In a bin.
  int parts = 1;                     ///< Of `offsets`, on each axis.
  double offset_scale = 1;           ///< An offset of 1 moves a bin by this much of the box.
  BoxFormat boxes = BoxFormat::index_first;
  BadIndex bad_index = BadIndex::refuse;
  bool vote = false;  ///< The output is the mean of each box's bins, `[R, C, 1, 1]`.
};
ROIKIT_API NodePtr make_node(const DeformablePsRoiPoolParams& params);

/// Serves PriorBox and PriorBoxClustered: every cell of a grid gets the same list of boxes.
struct PriorBoxParams {
  /// Its centre is at `(cell + offset) * step + shift`. Sizes and shifts are in image pixels.
  struct Prior {
    float width = 1, height = 1;
    float offset_x = 0.5F, offset_y = 0.5F;
    float shift_x = 0, shift_y = 0;
  };
  enum class Step {
    given,         ///< `step_x` and `step_y`.
    relative,      ///< Those times the image's height.
    automatic,     ///< The image's size over the grid's, on each axis.
    height_ratio,  ///< The image's height over the grid's, on both axes.
  };
  enum class Clip {
    none,
    outer,  ///< x1 and y1 are raised to 0, and x2 and y2 are lowered to 1.
    all,    ///< Every coordinate is clamped to [0, 1].
  };

  std::vector<Prior> priors;
  bool relative_sizes = false;  ///< Sizes are fractions of the image's height.
  Step step = Step::automatic;
  float step_x = 0, step_y = 0;
  Clip clip = Clip::none;
  bool normalized = true;  ///< If false, boxes are in pixels, and x2 and y2 are inclusive.
  std::array<float, 4> variance{0.1F, 0.1F, 0.1F, 0.1F};
  bool batch_axis = false;  ///< The output has a leading axis of size 1.
};
ROIKIT_API NodePtr make_node(const PriorBoxParams& params);

struct YoloBoxHeadParams {
  int anchors = 1, classes = 0;
};
ROIKIT_API NodePtr make_node(const YoloBoxHeadParams& params);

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
  bool copies_boxes = false;  ///< Their corners, to a second output.
};
ROIKIT_API NodePtr make_node(const MultiLevelRoiAlignParams& params);

struct RoiAlignRotatedParams {
  int out_h = 1, out_w = 1;
  double scale = 1;
  int sampling_ratio = 0;
  bool shifted = true;  ///< By half a pixel. If not, a box is at least one pixel large.
  bool clockwise = false, degrees = false;
  bool index_first = true;  ///< `rois [R, 6]`, or else `[R, 5]` and `batch_indices`.
};
ROIKIT_API NodePtr make_node(const RoiAlignRotatedParams& params);

struct YoloBoxParams {
  std::vector<std::array<float, 2>> anchors{};  ///< Width and height.
  int classes = 1;
  double threshold = 0;
  int stride = 32;
  bool clip = true;
  double scale_xy = 1;
  bool iou_aware = false;
  double iou_factor = 0.5;
};
ROIKIT_API NodePtr make_node(const YoloBoxParams& params);

struct RegionYoloParams {
  int regions = 1, coords = 4, classes = 1;
  bool softmax = false;
  int first_axis = 0, last_axis = 0;  ///< These and those between merge into one.
};
ROIKIT_API NodePtr make_node(const RegionYoloParams& params);

struct ConcatParams {
  int axis = 0;  ///< A negative one counts from the end.
};
ROIKIT_API NodePtr make_node(const ConcatParams& params);

}  // namespace roikit
