#include "nodes/selection/class_lists.hpp"

namespace roikit {
namespace {

constexpr std::array settings{"max_output_boxes_per_class", "iou_threshold", "score_threshold",
                              "soft_nms_sigma"};

}  // namespace

std::vector<Port> class_list_ports(bool optional) {
  return {{.name = "boxes", .role = PortRole::reals, .takes_image_counts = true},
          {"scores", PortRole::reals},
          {settings[0], PortRole::sizes, optional},
          {settings[1], PortRole::settings, optional},
          {settings[2], PortRole::settings, optional}};
}

Port sigma_port() { return {settings[3], PortRole::settings, true}; }

std::vector<Port> scored_row_ports() {
  return {{.name = "selected_indices", .role = PortRole::integers, .counted_by = 3},
          {.name = "selected_scores", .role = PortRole::reals, .counted_by = 3},
          {.name = "valid_outputs", .role = PortRole::integers},
          {.name = "count", .role = PortRole::integers}};
}

SelectedRows selected_rows_of(Views outputs) {
  if (outputs.empty()) return {};
  const bool has_scores = outputs.size() > 2;
  return {.index_type = outputs[0].type(),
          .columns = 3,
          .indices = outputs[0].data(),
          .valid = has_scores ? outputs[2].data() : nullptr,
          .scores = has_scores ? outputs[1].data<float>() : nullptr,
          .count = outputs.back().data<int64_t>()};
}

void check_class_lists(Views inputs, int numbers) {
  const Shape &boxes = inputs[0].shape(), &scores = inputs[1].shape();
  check_shape("boxes", boxes, {-1, -1, numbers}, numbers == 4 ? "[N, B, 4]" : "[N, B, 5]");
  if (scores.rank() != 3 || scores[0] != boxes[0] || scores[2] != boxes[1]) {
    fail("scores has shape {}; must be [N, C, B] = [{}, C, {}]", to_string(scores), boxes[0],
         boxes[1]);
  }
  check_score_count("scores", scores, scores[0] * scores[1]);
  for (std::size_t i = 2; i < inputs.size(); ++i) {
    if (inputs[i].shape().elements() != 1)
      fail("{} has shape {}; must be one number", settings.at(i - 2), to_string(inputs[i].shape()));
  }
}

ClassLists class_lists_of(Views inputs, bool reads_settings, bool reaching) {
  const Shape& scores = inputs[1].shape();
  const int64_t limit = inputs.size() > 2 ? load_integer(inputs[2].data(), inputs[2].type(), 0) : 0;
  const auto setting = [&](std::size_t port, float fallback) {
    return reads_settings && inputs.size() > port ? reals_of(inputs[port])[0] : fallback;
  };
  const float iou = setting(3, 0), threshold = setting(4, reaching ? 0 : NAN);
  if (!(iou >= 0 && (iou <= 1 || reaching)))
    fail("iou_threshold is {}; must be {}", iou, reaching ? "0 or more" : "in [0, 1]");
  if (reads_settings && inputs.size() > 4 && std::isnan(threshold))
    fail("score_threshold is nan; must be a number");
  // One empty list stands in for none, so that the count is still written.
  const int64_t lists = std::max<int64_t>(scores[0] * scores[1], 1),
                boxes = scores.elements() == 0 ? 0 : scores[2];
  const int64_t kept = std::clamp<int64_t>(limit, 0, boxes);
  ClassLists task{};
  task.plan = {.lists = lists,
               .candidates = boxes,
               .scanned = boxes,
               .walked = boxes,
               .kept = kept,
               .rule = {iou},
               .lists_a_merge = lists,
               .rows = lists * kept};
  if (reaching && reads_settings) {
    task.plan.rule.threshold = std::min(std::nextafter(iou, 0.F), 1.F);
    // Even boxes that lie apart reach an IoU of 0.
    if (iou == 0) task.plan.kept = std::min<int64_t>(kept, 1);
  }
  task.boxes = reals_of(inputs[0]);
  task.scores = reals_of(inputs[1]);
  task.classes = scores[1];
  task.threshold = task.least = threshold;
  task.counts = RowCounts(inputs.first(1));
  return task;
}

std::vector<ExampleInput> class_list_example(const ExampleSizes& sizes, int numbers) {
  using Holds = ExampleInput::Holds;
  return {{.shape = {1, sizes.boxes, numbers},
           .holds = numbers == 4 ? Holds::corners : Holds::rotated_boxes,
           .height = example_height,
           .width = example_width},
          {{1, sizes.classes, sizes.boxes}, Holds::scores},
          {.shape = {1}, .holds = Holds::integers, .numbers = {static_cast<double>(sizes.boxes)}},
          {.shape = {1}, .holds = Holds::reals, .numbers = {0.5}},
          {.shape = {1}, .holds = Holds::reals, .numbers = {0}}};
}

}  // namespace roikit
