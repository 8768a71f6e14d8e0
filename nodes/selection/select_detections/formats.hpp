// Which of its forms a YOLO model's output has.
#pragma once

#include "roikit/heads.hpp"

namespace roikit {

/// How far outside [0, 1] a score may lie. A quantised model's strays by a step of about 1 / 255.
constexpr float score_slack = 0.05F;

struct YoloFormat {
  /// One of `yolo_v5`, `yolo_v8`, `yolo_v8_transposed` and `end_to_end`.
  SelectDetectionsParams::Source source;
  std::int64_t boxes, classes, extras;
  /// A box's numbers: all of them, and those before its class scores.
  std::int64_t columns, leading;
};

/// Refuses a shape that does not fit the parameters, or that they leave in doubt.
YoloFormat yolo_format(const SelectDetectionsParams& params, const Shape& shape);

}  // namespace roikit
