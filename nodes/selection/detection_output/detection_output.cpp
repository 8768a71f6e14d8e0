// DetectionOutput: its node and its schema.
#include "nodes/selection/detection_output/task.hpp"
#include "nodes/selection/node.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const DetectionOutputParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = DetectionOutputParams;

bool has_tags(const P& p) { return !p.normalized && p.form == P::Form::openvino; }

std::vector<Port> ports_of(const P& p) {
  std::vector<Port> ports{
      {"loc", PortRole::reals}, {"conf", PortRole::reals}, {"priors", PortRole::reals}};
  if (p.form == P::Form::opencv) {
    const bool is_needed = !p.normalized && (p.clip_before || p.clip_after);
    ports.push_back({.name = "image_size", .role = PortRole::sizes, .optional = !is_needed});
  } else {
    for (const char* name : {"arm_conf", "arm_loc"})
      ports.push_back({.name = name, .role = PortRole::reals, .optional = true});
  }
  return ports;
}

class DetectionOutput final : public SelectionNode<DetectionTask, P> {
 public:
  DetectionOutput(const P& p, const std::string& label)
      : SelectionNode(p, "DetectionOutput", ports_of(p), {{"y", PortRole::reals}}, label) {
    if (p.best_class_only && p.background != 0)
      fail("background_label_id is {}; must be 0 with decrease_label_id", p.background);
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    const int64_t size = has_tags(params_) ? 5 : 4,
                  each = params_.share_location ? 1 : sizes.classes;
    std::vector<ExampleInput> all{
        {{1, 4 * sizes.boxes * each}, Holds::deltas},
        {{1, sizes.boxes * sizes.classes}, Holds::scores},
        {{1, params_.variance_in_target ? 1 : 2, size * sizes.boxes}, Holds::priors}};
    if (!input(all.size()).optional)
      all.push_back(
          {.shape = {2}, .holds = Holds::integers, .numbers = {example_height, example_width}});
    return all;
  }

 private:
  struct Sizes {
    int64_t images, priors, classes;
  };

  Sizes sizes_of(Views given) const {
    const Shape &loc = given[0].shape(), &conf = given[1].shape(), &priors = given[2].shape();
    const int size = has_tags(params_) ? 5 : 4, rows = params_.variance_in_target ? 1 : 2;
    check_shape("conf", conf, {-1, -1}, "[N, P * C]");
    // PriorBox gives priors with no batch axis.
    const int rank = priors.rank();
    if (rank < 2 || rank > 3 || priors[rank - 2] != rows || priors[rank - 1] % size != 0 ||
        (rank == 3 && priors[0] != 1 && priors[0] != conf[0])) {
      fail("priors has shape {}; must be [1 or {}, {}, P * {}]", to_string(priors), conf[0], rows,
           size);
    }
    const int64_t count = priors[rank - 1] / size;
    if (count == 0 ? conf[1] != 0 : conf[1] == 0 || conf[1] % count != 0) {
      fail("conf has shape {}; must be [N, P * C], with the P = {} of priors", to_string(conf),
           count);
    }
    const int64_t classes = count == 0 ? 1 : conf[1] / count,
                  numbers = 4 * count * (params_.share_location ? 1 : classes);
    if (params_.classes > 0 && count > 0 && classes != params_.classes)
      fail("conf has shape {}, so {} classes; num_classes is {}", to_string(conf), classes,
           params_.classes);
    if (loc != Shape{conf[0], numbers})
      fail("loc has shape {}; must be [{}, {}]", to_string(loc), conf[0], numbers);
    check_score_count("conf", conf, conf[0] * classes);
    return {conf[0], count, classes};
  }

  int64_t rows_of(const Sizes& s) const {
    const int64_t each = params_.keep_top_k > 0
                             ? params_.keep_top_k
                             : (params_.top_k > 0 ? params_.top_k : s.priors) * s.classes;
    return Shape{s.images, each}.elements();
  }

  void check(Views given) const override {
    const Sizes s = sizes_of(given);
    if (given.size() == 3) return;
    if (params_.form == P::Form::opencv)
      return check_shape("image_size", given[3].shape(), {2}, "[2], a height and a width");
    if (given.size() == 4) fail("arm_conf is given without arm_loc; give both or neither");
    if (given[3].shape() != Shape{s.images, 2 * s.priors}) {
      fail("arm_conf has shape {}; must be [N, P * 2] = [{}, {}]", to_string(given[3].shape()),
           s.images, 2 * s.priors);
    }
    if (given[4].shape() != given[0].shape()) {
      fail("arm_loc has shape {}; must be that of loc, {}", to_string(given[4].shape()),
           to_string(given[0].shape()));
    }
  }

  void check_settings(Views given) const override { far_edges(given); }

  // What boxes are clipped to: the bottom, and then the right.
  std::array<float, 2> far_edges(Views given) const {
    std::array<float, 2> edges{1, 1};
    if (params_.normalized || given.size() != 4) return edges;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t side = load_integer(given[3].data(), given[3].type(), axis);
      check_range(axis == 0 ? "image_size[0]" : "image_size[1]", side, 1, INT32_MAX);
      edges.at(axis) = static_cast<float>(side - 1);
    }
    return edges;
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return {1, 1, rows_of(sizes_of(given)), 7};
  }

  DetectionTask task(Views given, Views outputs) const override {
    const Sizes s = sizes_of(given);
    const auto at_most = [](int limit, int64_t all) {
      return limit < 0 ? all : std::min<int64_t>(limit, all);
    };
    const int64_t walked = at_most(params_.top_k, s.priors);
    const bool is_opencv = params_.form == P::Form::opencv;
    const Selection plan{.lists = s.images * s.classes,
                         .candidates = s.priors,
                         .lists_a_unit = s.classes,
                         .scanned = s.priors * s.classes,
                         .walked = walked,
                         .kept = at_most(params_.keep_top_k, walked),
                         .rule = {static_cast<float>(params_.iou_threshold),
                                  is_opencv && !params_.normalized ? 1.F : 0.F},
                         .lists_a_merge = s.classes,
                         .cut = at_most(params_.keep_top_k, INT64_MAX),
                         .by_score = params_.by_score,
                         .index_breaks_ties = true,
                         .rows = rows_of(s)};
    const Shape& priors = given[2].shape();
    DetectionTask task{};
    task.plan = plan;
    task.params = params_;
    task.loc = reals_of(given[0]);
    task.conf = reals_of(given[1]);
    task.priors = reals_of(given[2]);
    if (given.size() == 5) {
      task.arm_conf = reals_of(given[3]);
      task.arm_loc = reals_of(given[4]);
    }
    const std::array<float, 2> edges = far_edges(given);
    task.bottom = edges[0];
    task.right = edges[1];
    task.prior_count = static_cast<uint32_t>(s.priors);
    task.classes = static_cast<uint32_t>(s.classes);
    task.priors_step =
        priors.rank() == 3 && priors[0] > 1 && !is_opencv ? priors[1] * priors[2] : 0;
    task.least = static_cast<float>(params_.score_threshold);
    task.rows = data_of<float>(outputs, 0);
    return task;
  }
};

struct Fields {
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite()};
  Field<P> input_height{"input_height", &P::input_height, rule::whole(1)};
  Field<P> input_width{"input_width", &P::input_width, rule::whole(1)};
  Field<P> objectness{"objectness_threshold", &P::objectness_threshold, rule::finite()};
  Field<P> form{"form", &P::form, rule::up_to(P::Form::opencv)};
  Field<P> code_type = choice(&P::centre_size, {{"caffe.PriorBoxParameter.CORNER", false},
                                                {"caffe.PriorBoxParameter.CENTER_SIZE", true},
                                                {"CORNER", false},
                                                {"CENTER_SIZE", true}});
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.iou_threshold, f.score_threshold, f.input_height, f.input_width, f.objectness,
               f.form);
  return std::make_shared<DetectionOutput>(p, label);
}

// Caffe's adaptive threshold, and its settings for resizing pictures and for saving and showing
// results.
std::vector<std::string_view> unused_by_engines() {
  return {"eta",           "prob",           "resize_mode",        "height",
          "width",         "height_scale",   "width_scale",        "pad_mode",
          "pad_value",     "interp_mode",    "output_directory",   "output_name_prefix",
          "output_format", "label_map_file", "name_size_file",     "num_test_image",
          "save_file",     "visualize",      "visualize_threshold"};
}

DialectSchema openvino(const Fields& f) {
  return DialectOf<P>{
      .dialect = Dialect::openvino,
      .attributes = {{"nms_threshold", f.iou_threshold, {.example = 0.45}},
                     // The engine reads the first entry alone.
                     {"keep_top_k", {&P::keep_top_k, rule::whole().list(1)}, {.example = 200}},
                     {"top_k", {&P::top_k, rule::whole()}, {.fallback = -1, .example = 400}},
                     {"confidence_threshold", f.score_threshold, {.fallback = 0, .example = 0.01}},
                     {"background_label_id", {&P::background, rule::whole(-1)}, {.fallback = 0}},
                     {"decrease_label_id", &P::best_class_only, {.fallback = false}},
                     {"code_type", f.code_type, {.fallback = "CORNER"}},
                     {"share_location", &P::share_location, {.fallback = true}},
                     {"variance_encoded_in_target", &P::variance_in_target, {.fallback = false}},
                     {"normalized", &P::normalized, {.fallback = false, .example = true}},
                     {"input_height", f.input_height, {.fallback = 1}},
                     {"input_width", f.input_width, {.fallback = 1}},
                     {"clip_before_nms", &P::clip_before, {.fallback = false}},
                     {"clip_after_nms", &P::clip_after, {.fallback = false}},
                     {"num_classes", {&P::classes, rule::whole(-1)}, {.fallback = 0}},
                     {"objectness_score", f.objectness, {.fallback = 0}}},
      .ignored = unused_by_engines(),
      .make = make};
}

DialectSchema opencv(const Fields& f) {
  const Field<P> top_k{rule::whole(),
                       [](P& p, Numbers k) { p.top_k = k[0] > 0 ? static_cast<int>(k[0]) : -1; }};
  const Field<P> by_class{rule::flag(), [](P& p, Numbers flag) { p.by_score = flag[0] == 0; }};
  return DialectOf<P>{
      .dialect = Dialect::opencv,
      .fixed = {.form = P::Form::opencv},
      .attributes = {{"nms_threshold", f.iou_threshold, {.example = 0.45}},
                     {"keep_top_k", {&P::keep_top_k, rule::whole(1)}, {.example = 200}},
                     {"top_k", top_k, {.fallback = -1, .example = 400}},
                     {"confidence_threshold", f.score_threshold, {.fallback = 0, .example = 0.01}},
                     {"background_label_id", {&P::background, rule::whole()}, {.fallback = 0}},
                     {"code_type", f.code_type, {.fallback = "CORNER"}},
                     {"share_location", &P::share_location, {.fallback = true}},
                     {"variance_encoded_in_target", &P::variance_in_target, {.fallback = false}},
                     {"normalized_bbox", &P::normalized, {.fallback = true}},
                     {"clip", &P::clip_before, {.fallback = false}},
                     {"loc_pred_transposed", &P::y_first, {.fallback = false}},
                     {"group_by_classes", by_class, {.fallback = false}},
                     {"num_classes", {&P::classes, rule::whole(1)}, {.optional = true}}},
      .ignored = unused_by_engines(),
      .make = make};
}

}  // namespace

NodePtr make_node(const DetectionOutputParams& params) {
  return entry_point("DetectionOutput", [&] { return make(params, "DetectionOutput"); });
}

[[gnu::cold]] OperatorSchema detection_output_schema() {
  return {.name = "DetectionOutput",
          .dialects = {openvino({}), opencv({})},
          .example = {Dialect::openvino, {.boxes = 8732, .classes = 80}}};
}

}  // namespace roikit
