// The ports behind PackedRows, as a node sees them.
#pragma once

#include "nodes/selection/node.hpp"
#include "nodes/selection/packed_rows.hpp"

namespace roikit {

inline std::vector<Port> proposal_ports() {
  return {{.name = "rois", .role = PortRole::boxes, .counted_by = 4, .images_in = 3},
          {.name = "roi_scores", .role = PortRole::reals, .counted_by = 4},
          {.name = "counts", .role = PortRole::integers},
          {.name = "batch_indices", .role = PortRole::integers, .counted_by = 4},
          {.name = "count", .role = PortRole::integers}};
}

inline std::vector<Port> detection_ports() {
  return {{.name = "boxes", .role = PortRole::boxes, .counted_by = 5, .images_in = 4},
          {.name = "scores", .role = PortRole::reals, .counted_by = 5},
          {.name = "labels", .role = PortRole::integers, .counted_by = 5},
          {.name = "counts", .role = PortRole::integers},
          {.name = "batch_indices", .role = PortRole::integers, .counted_by = 5},
          {.name = "count", .role = PortRole::integers}};
}

/// The last two of either list are for graphs, and no engine has them.
constexpr std::size_t own_packed_ports = 2;

inline Shape packed_shape(const Port& port, int64_t images, int64_t rows) {
  if (port.role == PortRole::boxes) return {rows, 4};
  if (port.counted_by >= 0) return {rows};
  return {port.name == "counts" ? images : 1};
}

inline PackedRows packed_rows_of(Views outputs, int64_t images) {
  if (outputs.empty()) return {};
  const std::size_t counts = outputs.size() - own_packed_ports - 1;
  return {.boxes = outputs[0].data<float>(),
          .scores = outputs[1].data<float>(),
          .labels = counts > 2 ? outputs[2].data<int64_t>() : nullptr,
          .counts = outputs[counts].data(),
          .count_type = outputs[counts].type(),
          .batch_indices = outputs[counts + 1].data<int64_t>(),
          .count = outputs[counts + 2].data<int64_t>(),
          .images = images};
}

}  // namespace roikit
