// The ports behind ImageRows, as a node and its reference see them.
#pragma once

#include "nodes/selection/image_rows.hpp"
#include "nodes/selection/node.hpp"

namespace roikit {

inline std::vector<Port> image_row_ports(bool as_rows, bool with_extras) {
  std::vector<Port> ports{{"count", PortRole::integers}};
  const auto add = [&](const char* name, PortRole role) {
    ports.push_back({.name = name, .role = role, .counted_by = 0});
  };
  add(as_rows ? "detections" : "boxes", PortRole::reals);
  if (!as_rows) {
    add("scores", PortRole::reals);
    add("classes", PortRole::integers);
  }
  add("indices", PortRole::integers);
  if (with_extras && !as_rows) add("extras", PortRole::reals);
  return ports;
}

inline Shape image_row_shape(const Port& port, int64_t images, int64_t rows, int64_t extras) {
  if (port.name == "count") return {images, 1};
  if (port.name == "boxes") return {images, rows, 4};
  if (port.name == "extras") return {images, rows, extras};
  if (port.name == "detections") return {images, rows, ImageRows::leading_columns + extras};
  return {images, rows};
}

inline bool are_rows(Views outputs) { return outputs.size() == 3; }

inline ImageRows image_rows_of(Views outputs, uint32_t extras) {
  if (outputs.empty()) return {.extra_count = extras};
  const bool apart = !are_rows(outputs);
  return {.counts = outputs[0].data<int32_t>(),
          .indices = outputs[apart ? 4 : 2].data<int32_t>(),
          .boxes = outputs[1].data<float>(),
          .scores = apart ? outputs[2].data<float>() : nullptr,
          .extras = outputs.size() > 5 ? outputs[5].data<float>() : nullptr,
          .classes = apart ? outputs[3].data<int32_t>() : nullptr,
          .extra_count = extras};
}

namespace reference {

/// A candidate's `first` is its box, and its `second` its class. `extra(i)` gives an extra column.
template <class Real, class Extra>
void put_detection(Views outputs, int64_t row, const Candidate<Real>& one, const Box<Real>& box,
                   int64_t extras, const Extra& extra) {
  if (are_rows(outputs)) {
    const int64_t first = row * (ImageRows::leading_columns + extras);
    put_box(outputs[1], first, box);
    put(outputs[1], first + 4, one.score);
    put(outputs[1], first + 5, static_cast<Real>(one.second));
    for (int64_t i = 0; i < extras; ++i)
      put<Real>(outputs[1], first + ImageRows::leading_columns + i, extra(i));
    return put_integer(outputs[2], row, one.first);
  }
  put_box(outputs[1], 4 * row, box);
  put(outputs[2], row, one.score);
  put_integer(outputs[3], row, one.second);
  put_integer(outputs[4], row, one.first);
  for (int64_t i = 0; i < extras; ++i) put<Real>(outputs[5], row * extras + i, extra(i));
}

}  // namespace reference
}  // namespace roikit
