// The inputs of ONNX's NonMaxSuppression, which NmsRotated has too.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/node.hpp"

namespace roikit {

std::vector<Port> class_list_ports(bool optional_settings);
/// `numbers` make a box.
void check_class_lists(Views inputs, int numbers);
/// All lists are one merge. It reads the thresholds only if `reads_settings`.
ClassLists class_lists_of(Views inputs, bool reads_settings);

/// `numbers` make a box.
std::vector<ExampleInput> class_list_example(const ExampleSizes& sizes, int numbers);

}  // namespace roikit
