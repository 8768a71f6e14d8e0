// The ports of a suppression of one list: `boxes [B, 4 or 5]`, `scores [B]` and maybe their groups.
#pragma once

#include "nodes/selection/class_list_task.hpp"
#include "nodes/selection/node.hpp"

namespace roikit {

struct OneList {
  int numbers;  ///< Of a box.
  /// The kept boxes with their scores come before their indices, as in mmcv.
  bool with_boxes = false;
  bool has_groups = true;

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  void check(const Node& node, Views given) const;
  Shape output_shape(const Port& port, Views given) const;
  /// All boxes compete, and all may be kept.
  ClassLists task(Views given, Views outputs, const OverlapRule& rule) const;
  std::vector<ExampleInput> example(const ExampleSizes& sizes) const;
};

namespace reference {

/// A candidate's `second` is its box.
template <class Real>
void write_one_list(Views inputs, Views outputs, Candidates<Real> kept, Filler filler) {
  const int64_t numbers = inputs[0].shape()[1];
  const std::size_t count = outputs.size() - 1;
  int64_t row = 0;
  for (const Candidate<Real>& one : kept) {
    for (int64_t i = 0; i <= numbers && count > 1; ++i)
      put(outputs[0], row * (numbers + 1) + i,
          i < numbers ? at<Real>(inputs[0], one.second * numbers + i) : one.score);
    put_integer(outputs[count - 1], row++, one.second);
  }
  for (std::size_t port = 0; port < count && filler == Filler::written; ++port)
    fill_from(outputs[port], row);
  put_integer(outputs[count], 0, row);
}

/// `read(index)` gives an Entrant with no group, and `overlaps(kept box, box)` decides.
template <class Real, class Read, class Overlaps>
void suppress_one_list(Views inputs, Views outputs, Workspace<Real>& room, Read read,
                       Overlaps overlaps) {
  const int64_t valid = RowCounts(inputs).rows(0, inputs[1].shape()[0]);
  for (int32_t box = 0; box < valid; ++box) room.push({at<Real>(inputs[1], box), 0, box});
  rank(room.from(0));
  const auto enter = [&](const Candidate<Real>& one) {
    Entrant<Real> own = read(one.second);
    if (inputs.size() > 2) own.group = load_integer(inputs[2].data(), inputs[2].type(), one.second);
    return own;
  };
  write_one_list(inputs, outputs, room.suppress(room.from(0), INT64_MAX, enter, overlaps),
                 room.filler);
}

}  // namespace reference
}  // namespace roikit
