// SelectDetections: its node and its schema.
#include "nodes/selection/image_ports.hpp"
#include "nodes/selection/select_detections/oriented_walk.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const SelectDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = SelectDetectionsParams;

using Source = SelectDetectionsParams::Source;

std::vector<Port> ports_of(Source source) {
  if (source == Source::boxes_and_scores)
    return {{.name = "boxes", .role = PortRole::reals, .takes_image_counts = true},
            {.name = "scores", .role = PortRole::reals, .takes_image_counts = true}};
  return {{"prediction", PortRole::reals}};
}

// The threshold that a value is above just if it is at least `threshold`.
float just_below(double threshold) {
  const float below = rounded_down(threshold);
  return below == threshold ? std::nextafter(below, -INFINITY) : below;
}

template <class Task>
class SelectDetections final : public SelectionNode<Task, P> {
  using SelectionNode<Task, P>::params_;

 public:
  SelectDetections(const P& p, const std::string& label)
      : SelectionNode<Task, P>(p, "SelectDetections", ports_of(p.source),
                               image_row_ports(p.as_rows, p.classes > 0), label) {
    if (p.logits && p.source != Source::boxes_and_scores)
      fail("logits is set; a YOLO tensor must hold scores");
    if (p.classes > 0 && p.source == Source::boxes_and_scores)
      fail("classes is {}; it is for a YOLO tensor, and must be 0", p.classes);
    if (p.rotated.value_or(false) && p.source == Source::boxes_and_scores)
      fail("rotated is true; it is for a YOLO tensor");
    wanted_.is_all = !p.wanted_classes;
    for (const int own : p.wanted_classes.value_or(std::vector<int>())) {
      check_range("an entry of classes", own, 0, ClassSet::capacity - 1);
      wanted_.bits[own / 32] |= 1U << own % 32;
    }
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    if (params_.source == Source::boxes_and_scores) {
      return {{.shape = {1, sizes.boxes, 4},
               .holds = Holds::corners,
               .height = example_height,
               .width = example_width},
              {{1, sizes.boxes, sizes.classes}, Holds::scores}};
    }
    const int64_t classes =
        params_.classes > 0 ? params_.classes + (is_oriented ? 1 : 0) : sizes.classes;
    if (params_.source == Source::end_to_end)
      return {{.shape = {1, sizes.boxes, 6},
               .holds = Holds::reals,
               .numbers = {10, 20, 90, 120, 0.5, 0}}};
    if (params_.source == Source::yolo_v5)
      return {{{1, sizes.boxes, 5 + classes}, Holds::prediction_by_rows}};
    if (params_.source == Source::yolo_v8_transposed)
      return {{{1, sizes.boxes, 4 + classes}, Holds::prediction_by_rows}};
    return {{{1, 4 + classes, sizes.boxes}, Holds::prediction}};
  }

 private:
  static constexpr bool is_oriented = std::is_same_v<Task, OrientedTask>;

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
    task.rows.extra_count = static_cast<uint32_t>(format.extras);
    task.checks_scores = params_.checks_scores;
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

  Task inputs_of(Views given) const {
    Task task{};
    task.centres = params_.centres && !is_oriented;
    if (params_.source == Source::boxes_and_scores) {
      find_in_two_tensors(task, given);
    } else {
      find_in_prediction(task, given[0]);
    }
    return task;
  }

  void check(Views given) const override { inputs_of(given); }

  Shape output_shape(std::size_t port, Views given) const override {
    return image_row_shape(this->outputs()[port], given[0].shape()[0], params_.most,
                           inputs_of(given).rows.extra_count);
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return this->outputs()[port].role == PortRole::reals ? desc.precision : DataType::i32;
  }

  Task task(Views given, Views outputs) const override {
    const SelectDetectionsParams& p = params_;
    Task task = inputs_of(given);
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
                 .suppresses = !finished && !is_oriented,
                 .rows = images * p.most,
                 .packed = false};
    task.any_corners = p.any_corners;
    task.logits = p.logits;
    task.best_class_only = p.best_class_only;
    task.across_classes = p.across_classes;
    task.background = p.background;
    const auto threshold = static_cast<float>(p.score_threshold);
    task.threshold = p.inclusive ? just_below(threshold) : threshold;
    task.least = p.logits ? least_logit(task.threshold) : task.threshold;
    task.wanted = wanted_;
    task.valid_boxes = RowCounts(given);
    task.rows = image_rows_of(outputs, task.rows.extra_count);
    return task;
  }

  ClassSet wanted_{};
};

// f32 holds every class and index below this.
constexpr int most_rows = 1 << 24;

struct Fields {
  Field<P> source{"source", &P::source, rule::up_to(Source::yolo_v5_or_v8)};
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite()};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> most{"most", &P::most, rule::whole(1, most_rows)};
  Field<P> most_candidates{"most_candidates", &P::most_candidates, rule::whole(1)};
  Field<P> classes{"classes", &P::classes, rule::whole(0, most_rows)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.source, f.score_threshold, f.iou_threshold, f.most, f.most_candidates,
               f.classes);
  // End-to-end rows are not suppressed, so their angle is just one more extra column.
  if (p.rotated.value_or(false) && p.source != Source::end_to_end)
    return std::make_shared<SelectDetections<OrientedTask>>(p, label);
  return std::make_shared<SelectDetections<SelectTask>>(p, label);
}

DialectSchema tensorrt(const Fields& f) {
  // The plugin holds its threshold in f32.
  const Field<P> iou_threshold{
      iou_rule(), [](P& p, Numbers iou) { p.iou_threshold = static_cast<float>(iou[0]); }};
  return DialectOf<P>{
      .dialect = Dialect::tensorrt,
      .operator_names = {"EfficientNMS_TRT"},
      .fixed = {.inclusive = true, .any_corners = true},
      .attributes = {{"score_threshold", f.score_threshold, {.example = 0.25}},
                     {"iou_threshold", iou_threshold, {.example = 0.45}},
                     {"max_output_boxes", f.most, {.example = 300}},
                     {"background_class", {&P::background, rule::whole(-1)}, {.fallback = -1}},
                     {"score_activation", &P::logits, {.fallback = false}},
                     {"class_agnostic", &P::across_classes, {.fallback = false}},
                     {"box_coding", &P::centres, {.fallback = false}},
                     {"best_class_only", &P::best_class_only, {.fallback = false}}},
      .ignored = {"plugin_version", "plugin_namespace"},
      .make = make};
}

DialectSchema ultralytics(const Fields& f) {
  const Field<P> format = choice(&P::source, {{"auto", Source::yolo_by_shape},
                                              {"yolov5", Source::yolo_v5},
                                              {"yolov8", Source::yolo_v8},
                                              {"yolov8_transposed", Source::yolo_v8_transposed},
                                              {"end2end", Source::end_to_end},
                                              {"yolov5_or_yolov8", Source::yolo_v5_or_v8}});
  const Field<P> end2end{rule::flag(), [](P& p, Numbers flag) {
                           if (flag[0] == 0) return;
                           if (p.source != Source::yolo_by_shape && p.source != Source::end_to_end)
                             fail("end2end is true; format must then be end2end or auto");
                           p.source = Source::end_to_end;
                         }};
  const Field<P> multi_label{rule::flag(),
                             [](P& p, Numbers flag) { p.best_class_only = flag[0] == 0; }};
  const Field<P> wanted{rule::whole().list(), [](P& p, Numbers ids) {
                          p.wanted_classes.emplace(ids.begin(), ids.end());
                        }};
  const Field<P> rotated{rule::flag(), [](P& p, Numbers flag) { p.rotated = flag[0] != 0; }};
  return DialectOf<P>{.dialect = Dialect::ultralytics,
                      .operator_names = {"non_max_suppression"},
                      .fixed = {.centres = true},
                      .attributes = {{"conf_thres", f.score_threshold, {.fallback = 0.25}},
                                     {"iou_thres", f.iou_threshold, {.fallback = 0.45}},
                                     {"agnostic", &P::across_classes, {.fallback = false}},
                                     {"multi_label", multi_label, {.fallback = false}},
                                     {"max_det", f.most, {.fallback = 300}},
                                     {"max_nms", f.most_candidates, {.fallback = 30000}},
                                     {"format", format, {.fallback = "auto"}},
                                     {"end2end", end2end, {.fallback = false}},
                                     {"nc", f.classes, {.fallback = 0}},
                                     {"classes", wanted, {.optional = true}},
                                     {"rotated", rotated, {.optional = true}},
                                     {"check_scores", &P::checks_scores, {.fallback = true}},
                                     {"rows", &P::as_rows, {.fallback = false}}},
                      .make = make};
}

}  // namespace

NodePtr make_node(const SelectDetectionsParams& params) {
  return entry_point("SelectDetections", [&] { return make(params, "SelectDetections"); });
}

[[gnu::cold]] OperatorSchema select_detections_schema() {
  const Fields f;
  return {.name = "SelectDetections",
          .dialects = {tensorrt(f), ultralytics(f)},
          .example = {Dialect::tensorrt, {.boxes = 8400, .classes = 80}}};
}

}  // namespace roikit
