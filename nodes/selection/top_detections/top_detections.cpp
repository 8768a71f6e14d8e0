// TopDetections: its node and its schema.
#include "nodes/selection/image_ports.hpp"
#include "nodes/selection/top_detections/task.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const TopDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = TopDetectionsParams;

std::vector<Port> ports_of(const P& p) {
  if (p.source == P::Source::rows) return {{"prediction", PortRole::reals}};
  return {{"logits", PortRole::reals},
          {"boxes", PortRole::reals},
          {.name = "target_sizes", .role = PortRole::reals, .optional = true}};
}

class TopDetections final : public SelectionNode<TopTask, P> {
 public:
  TopDetections(const P& p, const std::string& label)
      : SelectionNode(p, "TopDetections", ports_of(p), image_row_ports(p.as_rows, p.classes > 0),
                      label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    const int64_t classes = params_.classes > 0 ? params_.classes : sizes.classes;
    if (is_yolo()) return {{{1, sizes.boxes, 4 + classes}, Holds::prediction_by_rows}};
    return {{.shape = {1, sizes.boxes, classes}, .holds = Holds::logits, .numbers = {0, 0.002}},
            {.shape = {1, sizes.boxes, 4}, .holds = Holds::corners, .height = 1, .width = 1}};
  }

 private:
  bool is_yolo() const { return params_.source == P::Source::rows; }
  int64_t leading() const { return is_yolo() ? 4 : 0; }
  int64_t classes_in(const Shape& s) const {
    return params_.classes > 0 ? params_.classes : s[2] - leading();
  }
  int64_t extras_in(const Shape& s) const { return s[2] - leading() - classes_in(s); }

  // Ultralytics picks boxes before pairs, and so never gives more rows than boxes.
  int64_t rows_for(const Shape& s) const {
    const bool by_pairs = params_.source == P::Source::sigmoids && !params_.best_class_only;
    return params_.most == 0 ? s[1]
                             : std::min<int64_t>(params_.most, by_pairs ? s[1] * s[2] : s[1]);
  }

  void check(Views given) const override {
    const Shape& s = given[0].shape();
    const int64_t fewest = params_.source == P::Source::softmax ? 2 : std::max(params_.classes, 1);
    if (s.rank() != 3 || s[2] < leading() + fewest) {
      fail("{} has shape {}; must be [N, B, {}C], with C at least {}", input(0).name, to_string(s),
           is_yolo() ? "4 + " : "", fewest);
    }
    check_score_count(input(0).name, s, s[0]);
    if (given.size() > 1)
      check_shape("boxes", given[1].shape(), {s[0], s[1], 4},
                  "[N, B, 4], with the N and B of logits");
    if (given.size() > 2)
      check_shape("target_sizes", given[2].shape(), {s[0], 2},
                  "[N, 2], each image's height and width");
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const Shape& s = given[0].shape();
    return image_row_shape(outputs()[port], s[0], rows_for(s), extras_in(s));
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return outputs()[port].role == PortRole::reals ? desc.precision : DataType::i32;
  }

  TopTask task(Views given, Views outputs) const override {
    const Shape& s = given[0].shape();
    const int64_t images = s[0], boxes = s[1], classes = classes_in(s), rows = rows_for(s);
    const auto from_column = [&](const TensorView& tensor, int64_t column) {
      const int64_t columns = tensor.shape()[2];
      return BoxFields{reals_of(tensor), column, boxes * columns, columns, 1};
    };
    TopTask task{};
    task.has_softmax = params_.source == P::Source::softmax;
    const bool one_a_box = task.has_softmax || params_.best_class_only;
    task.plan = {.lists = images,
                 .candidates = images == 0 ? 0
                               : one_a_box ? boxes
                                           : boxes * classes,
                 .scanned = task.has_softmax || boxes == 0 ? boxes : (boxes - 1) * s[2] + classes,
                 .walked = rows,
                 .kept = rows,
                 .suppresses = false,
                 .rows = images * rows,
                 .packed = false};
    task.boxes = from_column(given[is_yolo() ? 0 : 1], 0);
    task.scores = from_column(given[0], leading());
    task.extras = from_column(given[0], leading() + classes);
    if (given.size() > 2) task.image_sizes = reals_of(given[2]);
    task.box_count = static_cast<uint32_t>(boxes);
    task.classes = static_cast<uint32_t>(classes);
    task.centres = task.logits = !is_yolo();
    task.checks_scores = is_yolo();
    task.best_class_only = params_.best_class_only;
    task.background = -1;
    task.threshold = static_cast<float>(params_.score_threshold);
    task.least = task.logits ? least_logit(task.threshold) : task.threshold;
    task.rows = image_rows_of(outputs, static_cast<uint32_t>(extras_in(s)));
    return task;
  }
};

// f32 holds every class and index below this.
constexpr int most_rows = 1 << 24;

struct Fields {
  Field<P> source{"source", &P::source, rule::up_to(P::Source::softmax)};
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite()};
  Field<P> most{"most", &P::most, rule::whole(0, most_rows)};
  Field<P> classes{"classes", &P::classes, rule::whole(0, most_rows)};
  Field<P> at_least_one{&P::most, rule::whole(1, most_rows)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.source, f.score_threshold, f.most, f.classes);
  if (p.classes > 0 && p.source != P::Source::rows)
    fail("classes is {}; it is for a YOLO tensor, and must be 0", p.classes);
  return std::make_shared<TopDetections>(p, label);
}

// The model sets the number of rows too, which `top_k` may then change.
Field<P> model_with_defaults() {
  return {rule::word({"deformable_detr", "rt_detr", "detr"}), [](P& p, Numbers place) {
            constexpr int usual_top_k = 100;
            p.source = place[0] == 2 ? P::Source::softmax : P::Source::sigmoids;
            p.most = place[0] == 0 ? usual_top_k : 0;
          }};
}

}  // namespace

NodePtr make_node(const TopDetectionsParams& params) {
  return entry_point("TopDetections", [&] { return make(params, "TopDetections"); });
}

[[gnu::cold]] OperatorSchema top_detections_schema() {
  const Fields f;
  const DialectOf<P> ultralytics{
      .dialect = Dialect::ultralytics,
      .attributes = {{"conf_thres", f.score_threshold, {.fallback = 0.25}},
                     {"max_det", f.at_least_one, {.fallback = 300}},
                     {"nc", f.classes, {.fallback = 0}},
                     {"agnostic_nms",
                      &P::best_class_only,
                      {.fallback = false, .spellings = {"agnostic"}}},
                     {"rows", &P::as_rows, {.fallback = false}}},
      .make = make};
  const DialectOf<P> transformers{
      .dialect = Dialect::transformers,
      .operator_names = {"post_process_object_detection"},
      .attributes = {{"model", model_with_defaults(), {.example = "deformable_detr"}},
                     {"threshold", f.score_threshold, {.fallback = 0.5}},
                     {"top_k", f.at_least_one, {.optional = true}}},
      .make = make};
  return {.name = "TopDetections",
          .dialects = {ultralytics, transformers},
          .example = {Dialect::ultralytics, {.boxes = 8400, .classes = 80}}};
}

}  // namespace roikit
