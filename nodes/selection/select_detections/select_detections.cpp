// SelectDetections: its node and its dialects.
#include "nodes/selection/node.hpp"
#include "nodes/selection/select_detections/task.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

namespace reference {
void run(const SelectDetectionsParams& p, Views inputs, Views outputs, Workspace& room);
}

namespace {

using Source = SelectDetectionsParams::Source;

std::vector<Port> ports_of(Source source) {
  if (source == Source::boxes_and_scores)
    return {{"boxes", PortRole::reals}, {"scores", PortRole::reals}};
  return {{"prediction", PortRole::reals}};
}

std::vector<Port> outputs_of(const SelectDetectionsParams& p) {
  std::vector<Port> ports{{"count", PortRole::integers},
                          {"boxes", PortRole::reals},
                          {"scores", PortRole::reals},
                          {"classes", PortRole::integers},
                          {"indices", PortRole::integers}};
  if (p.classes > 0) ports.push_back({"extras", PortRole::reals});
  return ports;
}

// The threshold that a value is above just if it is at least `threshold`.
float just_below(double threshold) {
  const float below = rounded_down(threshold);
  return below == threshold ? std::nextafter(below, -INFINITY) : below;
}

// No logit below this has a sigmoid above the threshold.
float least_logit(float threshold) {
  if (threshold <= 0) return -INFINITY;
  const double safe = std::min(threshold, 1.F) * (1 - 1e-6);
  return static_cast<float>(std::log(safe / (1 - safe))) - 1e-4F;
}

class SelectDetections final : public SelectionNode<SelectTask> {
 public:
  SelectDetections(const SelectDetectionsParams& p, const std::string& label)
      : SelectionNode("SelectDetections", ports_of(p.source), outputs_of(p), label), params_(p) {
    check_enum("source", p.source, Source::yolo_v5_or_v8);
    check_finite("score_threshold", p.score_threshold);
    check_iou_threshold("iou_threshold", p.iou_threshold);
    check_range("most", p.most, 1, 1 << 24);
    check_range("most_candidates", p.most_candidates, 1, INT32_MAX);
    if (p.logits && p.source != Source::boxes_and_scores)
      fail("logits is set; a YOLO tensor must hold scores");
    check_range("nc", p.classes, 0, 1 << 24);
    if (p.classes > 0 && p.source == Source::boxes_and_scores)
      fail("classes is {}; it is for a YOLO tensor, and must be 0", p.classes);
    if (p.rotated.value_or(false))
      fail_as(ErrorKind::unsupported, "rotated is true; SelectDetections has upright boxes alone");
    wanted_.is_all = !p.wanted_classes;
    for (const int own : p.wanted_classes.value_or(std::vector<int>())) {
      check_range("an entry of classes", own, 0, ClassSet::capacity - 1);
      wanted_.bits[own / 32] |= 1U << own % 32;
    }
  }

 private:
  static void find_in_two_tensors(SelectTask& task, Views given) {
    const Shape &b = given[0].shape(), &s = given[1].shape();
    if (s.rank() != 3 && (s.rank() != 4 || s[3] != 1))
      fail("scores has shape {}; must be [N, B, C] or [N, B, C, 1]", to_string(s));
    const bool each_class = b == Shape{s[0], s[1], s[2], 4};
    if (!each_class && b != Shape{s[0], s[1], 4} && b != Shape{s[0], s[1], 1, 4}) {
      fail(
          "boxes has shape {0}; must be [N, B, 4] = [{1}, {2}, 4], [{1}, {2}, 1, 4] or "
          "[{1}, {2}, {3}, 4]",
          to_string(b), s[0], s[1], s[2]);
    }
    check_score_count("scores", s, s[0]);
    const int64_t row = each_class ? 4 * s[2] : 4;
    task.boxes = {
        .values = reals_of(given[0]), .image_step = s[1] * row, .box_step = row, .step = 1};
    task.scores = {
        .values = reals_of(given[1]), .image_step = s[1] * s[2], .box_step = s[2], .step = 1};
    task.class_step = each_class ? 4 : 0;
    task.box_count = static_cast<uint32_t>(s[1]);
    task.classes = static_cast<uint32_t>(s[2]);
    task.plan.scanned = s[1] * s[2];
  }

  void find_in_prediction(SelectTask& task, const TensorView& prediction) const {
    using Scores = SelectTask::Scores;
    const YoloFormat format = yolo_format(params_, prediction.shape());
    check_score_count("prediction", prediction.shape(), prediction.shape()[0]);
    const bool by_rows = format.source != Source::yolo_v8;
    const auto from_column = [&](int64_t column) {
      const int64_t step = by_rows ? 1 : format.boxes;
      return BoxFields{.values = reals_of(prediction),
                       .first = column * step,
                       .image_step = format.boxes * format.columns,
                       .box_step = by_rows ? format.columns : 1,
                       .step = step};
    };
    task.boxes = from_column(0);
    task.scores = from_column(format.leading);
    task.extras = from_column(format.columns - format.extras);
    task.box_count = static_cast<uint32_t>(format.boxes);
    task.classes = task.class_limit = static_cast<uint32_t>(format.classes);
    task.extra_count = static_cast<uint32_t>(format.extras);
    task.checks_scores = true;
    task.plan.scanned = format.boxes;
    if (format.source == Source::yolo_v5) {
      task.kind = Scores::after_objectness;
    } else if (format.source == Source::end_to_end) {
      task.kind = Scores::one_with_its_class;
      task.classes = 1;
      task.centres = false;
    } else if (by_rows) {
      task.plan.scanned =
          std::max<int64_t>((format.boxes - 1) * format.columns + format.classes, 0);
    } else {
      task.plan.scanned = format.boxes * format.classes;
    }
  }

  SelectTask inputs_of(Views given) const {
    SelectTask task{};
    task.centres = params_.centres;
    if (params_.source == Source::boxes_and_scores) {
      find_in_two_tensors(task, given);
    } else {
      find_in_prediction(task, given[0]);
    }
    return task;
  }

  void check(Views given) const override { inputs_of(given); }

  Shape output_shape(std::size_t port, Views given) const override {
    const int64_t images = given[0].shape()[0];
    if (port == 0) return {images, 1};
    if (port == 1) return {images, params_.most, 4};
    if (port == 5) return {images, params_.most, inputs_of(given).extra_count};
    return {images, params_.most};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& /*desc*/) const override {
    return outputs()[port].role == PortRole::reals ? DataType::f32 : DataType::i32;
  }

  SelectTask task(Views given, Views outputs) const override {
    const SelectDetectionsParams& p = params_;
    SelectTask task = inputs_of(given);
    const bool finished = task.kind == SelectTask::Scores::one_with_its_class;
    const int64_t images = given[0].shape()[0];
    const int64_t all = images == 0 ? 0 : int64_t{task.box_count} * task.classes;
    const int64_t candidates = p.best_class_only ? std::min<int64_t>(task.box_count, all) : all;
    const int64_t walked = finished ? candidates : std::min<int64_t>(candidates, p.most_candidates);
    const float iou = p.inclusive ? just_below(p.iou_threshold) : rounded_down(p.iou_threshold);
    task.plan = {.lists = images,
                 .candidates = candidates,
                 .scanned = task.plan.scanned,
                 .walked = walked,
                 .kept = std::min<int64_t>(walked, p.most),
                 .rule = {std::max(iou, 0.F)},
                 .suppresses = !finished,
                 .rows = images * p.most,
                 .packed = false};
    task.any_corners = p.any_corners;
    task.logits = p.logits;
    task.best_class_only = p.best_class_only;
    task.across_classes = p.across_classes;
    task.background = p.background;
    task.threshold = p.inclusive ? just_below(p.score_threshold) : p.score_threshold;
    task.least = p.logits ? least_logit(task.threshold) : task.threshold;
    task.wanted = wanted_;
    if (p.classes > 0) task.out_extras = data_of<float>(outputs, 5);
    task.counts = data_of<int32_t>(outputs, 0);
    task.out_boxes = data_of<float>(outputs, 1);
    task.out_scores = data_of<float>(outputs, 2);
    task.out_classes = data_of<int32_t>(outputs, 3);
    task.out_indices = data_of<int32_t>(outputs, 4);
    return task;
  }

  void run_reference(Views given, Views outputs, reference::Workspace& room) const override {
    reference::run(params_, given, outputs, room);
  }

  SelectDetectionsParams params_;
  ClassSet wanted_{};
};

SelectDetectionsParams from_tensorrt(const Attributes& attributes) {
  const AttributeReader read(attributes, {"score_threshold", "iou_threshold", "max_output_boxes",
                                          "background_class", "score_activation", "class_agnostic",
                                          "box_coding", "best_class_only", "plugin_version"});
  return {.centres = read.flag("box_coding", false),
          .logits = read.flag("score_activation", false),
          .score_threshold = read.finite("score_threshold"),
          .iou_threshold = read.finite("iou_threshold"),
          .best_class_only = read.flag("best_class_only", false),
          .across_classes = read.flag("class_agnostic", false),
          .background = read.integer("background_class", -1, INT32_MAX, -1),
          .most = read.integer("max_output_boxes", 1, 1 << 24),
          .inclusive = true,
          .any_corners = true};
}

SelectDetectionsParams from_ultralytics(const Attributes& attributes) {
  const AttributeReader read(
      attributes, {"conf_thres", "iou_thres", "agnostic", "multi_label", "max_det", "max_nms",
                   "format", "nc", "classes", "rotated", "end2end"});
  const double iou = read.has("iou_thres") ? read.number("iou_thres") : 0.45;
  check_iou_threshold("iou_thres", iou);
  Source source = read.choice<Source>("format",
                                      {{"auto", Source::yolo_by_shape},
                                       {"yolov5", Source::yolo_v5},
                                       {"yolov8", Source::yolo_v8},
                                       {"yolov8_transposed", Source::yolo_v8_transposed},
                                       {"end2end", Source::end_to_end},
                                       {"yolov5_or_yolov8", Source::yolo_v5_or_v8}},
                                      "auto");
  if (read.flag("end2end", false)) {
    if (source != Source::yolo_by_shape && source != Source::end_to_end)
      fail("end2end is true; format must then be end2end or auto");
    source = Source::end_to_end;
  }
  SelectDetectionsParams params{.source = source,
                                .centres = true,
                                .score_threshold = read.finite("conf_thres", 0.25F),
                                .iou_threshold = iou,
                                .best_class_only = !read.flag("multi_label", false),
                                .across_classes = read.flag("agnostic", false),
                                .most = read.integer("max_det", 1, 1 << 24, 300),
                                .most_candidates = read.integer("max_nms", 1, INT32_MAX, 30000),
                                .classes = read.integer("nc", 0, 1 << 24, 0)};
  if (read.has("classes"))
    params.wanted_classes = read.integers("classes", 0, ClassSet::capacity - 1);
  if (read.has("rotated")) params.rotated = read.flag("rotated");
  return params;
}

}  // namespace

NodePtr make_node(const SelectDetectionsParams& params) {
  return entry_point("SelectDetections",
                     [&] { return std::make_shared<SelectDetections>(params, ""); });
}

OperatorEntry select_detections_entry() {
  return {"SelectDetections",
          {Dialect::tensorrt, Dialect::ultralytics},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<SelectDetections>(dialect == Dialect::tensorrt
                                                          ? from_tensorrt(attributes)
                                                          : from_ultralytics(attributes),
                                                      label);
          }};
}

}  // namespace roikit
