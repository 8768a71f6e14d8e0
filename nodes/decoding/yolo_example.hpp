// The example workload of the YOLO operators: YOLOv3's finest head at 608 by 608.
#pragma once

#include "roikit/attributes.hpp"
#include "runtime/example.hpp"

namespace roikit {

inline Attribute yolo_example_anchors() { return {10, 13, 16, 30, 33, 23}; }

/// Each of three anchors has a box, an objectness and the classes.
inline Example yolo_example(Dialect dialect, std::string_view classes_attribute) {
  return {.dialect = dialect,
          .sizes = {.map = {1, 255, 76, 76}, .classes = 80},
          .classes_attribute = classes_attribute,
          .fixed_channels = 3 * 5,
          .channels_a_class = 3};
}

/// What Paddle adds to every operator of a saved program.
inline std::vector<std::string_view> paddle_bookkeeping() {
  return {"op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr"};
}

}  // namespace roikit
