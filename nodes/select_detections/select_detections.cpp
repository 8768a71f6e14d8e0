// SelectDetections: its node and its dialects.
#include "nodes/common/attribute_reader.hpp"
#include "nodes/common/selection/node.hpp"
#include "nodes/select_detections/task.hpp"

namespace roikit {
namespace {

using Source = SelectDetectionsParams::Source;

std::vector<Port> ports_of(Source source) {
  if (source == Source::boxes_and_scores)
    return {{"boxes", PortRole::reals}, {"scores", PortRole::reals}};
  return {{"prediction", PortRole::reals}};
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
      : SelectionNode("SelectDetections", ports_of(p.source),
                      {{"count", PortRole::integers},
                       {"boxes", PortRole::reals},
                       {"scores", PortRole::reals},
                       {"classes", PortRole::integers},
                       {"indices", PortRole::integers}},
                      label),
        params_(p) {
    check_enum("source", p.source, Source::yolo_by_shape);
    check_finite("score_threshold", p.score_threshold);
    check_iou_threshold("iou_threshold", p.iou_threshold);
    check_range("most", p.most, 1, 1 << 24);
    check_range("most_candidates", p.most_candidates, 1, INT32_MAX);
    if (p.logits && p.source != Source::boxes_and_scores)
      fail("logits is set; a YOLO tensor must hold scores");
  }

 private:
  SelectTask inputs_of(Views given) const {
    SelectTask task{};
    const Shape& s = given.back().shape();
    const Reals scores = reals_of(given.back());
    int64_t boxes = s[1], classes = s[2];
    if (params_.source == Source::boxes_and_scores) {
      check_shape("scores", s, {-1, -1, -1}, "[N, B, C]");
      if (given[0].shape() != Shape{s[0], boxes, 4})
        fail("boxes has shape {}; must be [N, B, 4] = [{}, {}, 4]", to_string(given[0].shape()),
             s[0], boxes);
      task.boxes = {reals_of(given[0]), 0, 4 * boxes, 4, 1};
      task.scores = {scores, 0, boxes * classes, classes, 1};
    } else {
      check_shape("prediction", s, {-1, -1, -1}, "[N, B, 5 + C] or [N, 4 + C, B]");
      const bool v8 =
          params_.source == Source::yolo_v8 ||
          (params_.source == Source::yolo_by_shape && (s[2] == 0 || (s[1] > 0 && s[1] < s[2])));
      boxes = v8 ? s[2] : s[1];
      classes = v8 ? s[1] - 4 : s[2] - 5;
      if (classes < 1)
        fail("prediction has shape {}; must be {}, with at least one class", to_string(s),
             v8 ? "[N, 4 + C, B]" : "[N, B, 5 + C]");
      task.boxes = task.scores = {scores, 0, s[1] * s[2], v8 ? 1 : s[2], v8 ? boxes : 1};
      task.scores.first = v8 ? 4 * boxes : 5;
      task.has_objectness = !v8;
    }
    check_score_count(inputs().back().name, s, s[0]);
    task.box_count = static_cast<uint32_t>(boxes);
    task.classes = static_cast<uint32_t>(classes);
    return task;
  }

  void check(Views given) const override { inputs_of(given); }

  Shape output_shape(std::size_t port, Views given) const override {
    const int64_t images = given[0].shape()[0];
    return port == 1 ? Shape{images, params_.most, 4} : Shape{images, port == 0 ? 1 : params_.most};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& /*desc*/) const override {
    return port == 1 || port == 2 ? DataType::f32 : DataType::i32;
  }

  SelectTask task(Views given, Views outputs) const override {
    SelectTask task = inputs_of(given);
    const int64_t images = given[0].shape()[0],
                  all = images == 0 ? 0 : int64_t{task.box_count} * task.classes;
    const int64_t candidates =
                      params_.best_class_only ? std::min<int64_t>(task.box_count, all) : all,
                  walked = std::min<int64_t>(candidates, params_.most_candidates);
    task.plan = {.lists = images,
                 .candidates = candidates,
                 .scanned = task.has_objectness ? task.box_count : all,
                 .walked = walked,
                 .kept = std::min<int64_t>(walked, params_.most),
                 .rule = {rounded_down(params_.iou_threshold)},
                 .rows = images * params_.most,
                 .packed = false};
    task.params = params_;
    task.least = params_.logits ? least_logit(params_.score_threshold) : params_.score_threshold;
    task.counts = data_of<int32_t>(outputs, 0);
    task.out_boxes = data_of<float>(outputs, 1);
    task.out_scores = data_of<float>(outputs, 2);
    task.out_classes = data_of<int32_t>(outputs, 3);
    task.out_indices = data_of<int32_t>(outputs, 4);
    return task;
  }

  SelectDetectionsParams params_;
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
          .most = read.integer("max_output_boxes", 1, 1 << 24)};
}

SelectDetectionsParams from_ultralytics(const Attributes& attributes) {
  const AttributeReader read(attributes, {"conf_thres", "iou_thres", "agnostic", "multi_label",
                                          "max_det", "max_nms", "format"});
  const double iou = read.has("iou_thres") ? read.number("iou_thres") : 0.45;
  check_iou_threshold("iou_thres", iou);
  return {.source = read.choice<Source>("format",
                                        {{"auto", Source::yolo_by_shape},
                                         {"yolov5", Source::yolo_v5},
                                         {"yolov8", Source::yolo_v8}},
                                        "auto"),
          .centres = true,
          .score_threshold = read.finite("conf_thres", 0.25F),
          .iou_threshold = iou,
          .best_class_only = !read.flag("multi_label", false),
          .across_classes = read.flag("agnostic", false),
          .most = read.integer("max_det", 1, 1 << 24, 300),
          .most_candidates = read.integer("max_nms", 1, INT32_MAX, 30000)};
}

}  // namespace

NodePtr make_node(const SelectDetectionsParams& params) {
  return within("SelectDetections", [&] { return std::make_shared<SelectDetections>(params, ""); });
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
