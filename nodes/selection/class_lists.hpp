// The inputs of ONNX's NonMaxSuppression, which NmsRotated and SoftNms have too.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/node.hpp"

namespace roikit {

std::vector<Port> class_list_ports(bool optional_settings);
/// The last input of OpenVINO's NonMaxSuppression.
Port sigma_port();
/// OpenVINO's outputs, and the count.
std::vector<Port> scored_row_ports();
/// Of those ports, or of `selected` and `count`.
SelectedRows selected_rows_of(Views outputs);
/// `numbers` make a box.
void check_class_lists(Views inputs, int numbers);
/// All lists are one merge. It reads the thresholds only if `reads_settings`.
/// With `reaching`, an IoU that equals its threshold suppresses, and the score threshold is 0
/// unless it is given.
ClassLists class_lists_of(Views inputs, bool reads_settings, bool reaching = false);

/// `numbers` make a box.
std::vector<ExampleInput> class_list_example(const ExampleSizes& sizes, int numbers);

}  // namespace roikit
