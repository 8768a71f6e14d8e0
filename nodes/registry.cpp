// The list of operators, and nodes by name.
#include <fmt/format.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "roikit/operators.hpp"
#include "runtime/operator.hpp"

namespace roikit {

// Each operator's folder defines its entry.
OperatorEntry roi_align_entry(), ps_roi_align_entry(), roi_pool_entry(), ps_roi_pool_entry(),
    deformable_ps_roi_pool_entry(), prior_box_entry(), prior_box_clustered_entry(),
    yolo_box_head_entry(), multi_level_roi_align_entry(), roi_align_rotated_entry(), nms_entry(),
    nms_rotated_entry(), yolo_box_entry(), region_yolo_entry(), detection_output_entry(),
    generate_proposals_entry(), select_detections_entry(), concat_entry();

namespace {

const std::vector<OperatorEntry>& registry() {
  static const std::vector<OperatorEntry> entries{
      roi_align_entry(),
      ps_roi_align_entry(),
      roi_pool_entry(),
      ps_roi_pool_entry(),
      deformable_ps_roi_pool_entry(),
      prior_box_entry(),
      prior_box_clustered_entry(),
      yolo_box_head_entry(),
      multi_level_roi_align_entry(),
      roi_align_rotated_entry(),
      nms_entry(),
      nms_rotated_entry(),
      yolo_box_entry(),
      region_yolo_entry(),
      detection_output_entry(),
      generate_proposals_entry(),
      select_detections_entry(),
      concat_entry(),
  };
  return entries;
}

}  // namespace

NodePtr make_node(std::string_view op, Dialect dialect, const Attributes& attributes) {
  std::vector<std::string_view> names;
  for (const OperatorEntry& entry : registry()) names.push_back(entry.name);
  const OperatorEntry& entry = registry()[find_name("operator", op, names)];
  if (std::find(entry.dialects.begin(), entry.dialects.end(), dialect) == entry.dialects.end()) {
    names.clear();
    for (const Dialect known : entry.dialects) names.push_back(name(known));
    fail("{}: dialect is {}; must be one of {}", op, name(dialect), fmt::join(names, ", "));
  }
  const std::string label = fmt::format("{} ({})", op, name(dialect));
  return entry_point(label, [&] { return entry.make(dialect, attributes, label); });
}

std::optional<std::string> why_unsupported(std::string_view op, Dialect dialect,
                                           const Attributes& attributes, Descs inputs,
                                           const Options& options) noexcept {
  try {
    const NodePtr node = make_node(op, dialect, attributes);
    if (!inputs.empty()) node->descriptors(inputs, options);
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return "out of memory";  // short enough to need none
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::vector<OperatorInfo> operators() {
  std::vector<OperatorInfo> all;
  for (const OperatorEntry& entry : registry())
    all.push_back({std::string(entry.name), entry.dialects});
  return all;
}

}  // namespace roikit
