#include "nodes/registry.hpp"

#include "base/names.hpp"
#include "roikit/operators.hpp"

namespace roikit {

// Declares and calls the function that an operator's folder defines.
#define SCHEMA(function)              \
  [] {                                \
    extern OperatorSchema function(); \
    return function();                \
  }()

const std::vector<OperatorSchema>& registry() {
  static const std::vector<OperatorSchema> all{
      SCHEMA(roi_align_schema),
      SCHEMA(ps_roi_align_schema),
      SCHEMA(roi_pool_schema),
      SCHEMA(ps_roi_pool_schema),
      SCHEMA(deformable_ps_roi_pool_schema),
      SCHEMA(prior_box_schema),
      SCHEMA(prior_box_clustered_schema),
      SCHEMA(yolo_box_head_schema),
      SCHEMA(multi_level_roi_align_schema),
      SCHEMA(roi_align_rotated_schema),
      SCHEMA(nms_schema),
      SCHEMA(nms_rotated_schema),
      SCHEMA(yolo_box_schema),
      SCHEMA(region_yolo_schema),
      SCHEMA(detection_output_schema),
      SCHEMA(generate_proposals_schema),
      SCHEMA(select_detections_schema),
      SCHEMA(concat_schema),
      SCHEMA(pairwise_iou_schema),
      SCHEMA(anchors_schema),
      SCHEMA(default_boxes_schema),
      SCHEMA(proposal_schema),
      SCHEMA(roi_detections_schema),
      SCHEMA(dense_detections_schema),
      SCHEMA(roi_align_backward_schema),
      SCHEMA(ps_roi_align_backward_schema),
      SCHEMA(roi_pool_backward_schema),
      SCHEMA(ps_roi_pool_backward_schema),
      SCHEMA(multi_level_roi_align_backward_schema),
      SCHEMA(roi_align_rotated_backward_schema),
      SCHEMA(match_schema),
  };
  return all;
}

const OperatorSchema& find_operator(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OperatorSchema& schema : registry()) {
    if (schema.is_called(name)) return schema;
    names.push_back(schema.name);
  }
  return registry()[find_name("operator", name, names)];
}

namespace {

// Calls `body(the dialect's schema, the label of its nodes)`.
template <class Body>
auto with_dialect(std::string_view op, Dialect dialect, Body body) {
  const DefaultFloatMode mode;
  const OperatorSchema& schema = find_operator(op);
  const DialectSchema& own = schema.in(dialect);
  const std::string label = fmt::format("{} ({})", schema.name, name(dialect));
  return within(label, [&] { return body(own, label); });
}

}  // namespace

NodePtr make_node(std::string_view op, Dialect dialect, const Attributes& attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& label) {
    return schema.node_from(attributes, label);
  });
}

Attributes in_dialect(std::string_view op, Dialect dialect, Attributes attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& /*label*/) {
    return schema.from_common_names(std::move(attributes));
  });
}

Attributes known_attributes(std::string_view op, Dialect dialect, const Attributes& attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& /*label*/) {
    return schema.known_among(attributes);
  });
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
  for (const OperatorSchema& schema : registry()) {
    OperatorInfo& info = all.emplace_back(OperatorInfo{.name = std::string(schema.name)});
    for (const DialectSchema& dialect : schema.dialects) info.dialects.push_back(dialect.dialect);
  }
  return all;
}

}  // namespace roikit
