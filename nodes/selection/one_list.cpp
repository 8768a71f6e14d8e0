#include "nodes/selection/one_list.hpp"

namespace roikit {

std::vector<Port> OneList::inputs() const {
  std::vector<Port> ports{{.name = "boxes", .role = PortRole::reals, .takes_whole_count = true},
                          {.name = "scores", .role = PortRole::reals, .takes_whole_count = true}};
  if (has_groups)
    ports.push_back(
        {.name = "idxs", .role = PortRole::integers, .optional = true, .takes_whole_count = true});
  return ports;
}

std::vector<Port> OneList::outputs() const {
  const int count = with_boxes ? 2 : 1;
  std::vector<Port> ports;
  if (with_boxes) ports.push_back({.name = "dets", .role = PortRole::reals, .counted_by = count});
  ports.push_back({.name = "selected", .role = PortRole::integers, .counted_by = count});
  ports.push_back({.name = "count", .role = PortRole::integers});
  return ports;
}

void OneList::check(const Node& node, Views given) const {
  const Shape& boxes = given[0].shape();
  check_shape("boxes", boxes, {-1, numbers}, numbers == 4 ? "[B, 4]" : "[B, 5]");
  for (std::size_t i = 1; i < given.size(); ++i) {
    if (given[i].shape() != Shape{boxes[0]})
      fail("{} has shape {}; must be [{}], one for each box", node.input(i).name,
           to_string(given[i].shape()), boxes[0]);
  }
  check_score_count("scores", given[1].shape(), 1);
}

Shape OneList::output_shape(const Port& port, Views given) const {
  if (port.counted_by < 0) return {1};
  return port.role == PortRole::reals ? Shape{given[1].shape()[0], numbers + 1} : given[1].shape();
}

ClassLists OneList::task(Views given, Views outputs, const OverlapRule& rule) const {
  const int64_t all = given[1].shape()[0];
  ClassLists task{};
  task.plan = {.lists = 1,
               .candidates = all,
               .scanned = all,
               .walked = all,
               .kept = all,
               .rule = rule,
               .rows = all};
  task.boxes = reals_of(given[0]);
  task.scores = reals_of(given[1]);
  task.classes = 1;
  task.threshold = task.least = NAN;
  task.counts = RowCounts(given);
  if (given.size() > 2) {
    task.groups = given[2].data();
    task.group_type = given[2].type();
  }
  if (outputs.empty()) return task;
  task.selected = {.index_type = DataType::i64,
                   .columns = 1,
                   .indices = outputs[with_boxes ? 1 : 0].data(),
                   .count = outputs.back().data<int64_t>(),
                   .boxes = with_boxes ? outputs[0].data<float>() : nullptr,
                   .numbers = numbers};
  return task;
}

std::vector<ExampleInput> OneList::example(const ExampleSizes& sizes) const {
  using Holds = ExampleInput::Holds;
  std::vector<ExampleInput> all{{.shape = {sizes.boxes, numbers},
                                 .holds = numbers == 4 ? Holds::corners : Holds::rotated_boxes,
                                 .height = example_height,
                                 .width = example_width},
                                {{sizes.boxes}, Holds::scores}};
  if (sizes.classes > 1 && has_groups)
    all.push_back({.shape = {sizes.boxes}, .holds = Holds::class_ids, .classes = sizes.classes});
  return all;
}

}  // namespace roikit
