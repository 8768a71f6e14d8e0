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

class DetectionOutput final : public SelectionNode<DetectionTask, P> {
 public:
  DetectionOutput(const P& p, const std::string& label)
      : SelectionNode(
            p, "DetectionOutput",
            {{"loc", PortRole::reals}, {"conf", PortRole::reals}, {"priors", PortRole::reals}},
            {{"y", PortRole::reals}}, label) {
    if (p.best_class_only && p.background != 0)
      fail("background_label_id is {}; must be 0 with decrease_label_id", p.background);
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    const int64_t size = params_.normalized ? 4 : 5,
                  each = params_.share_location ? 1 : sizes.classes;
    return {{{1, 4 * sizes.boxes * each}, Holds::deltas},
            {{1, sizes.boxes * sizes.classes}, Holds::scores},
            {{1, params_.variance_in_target ? 1 : 2, size * sizes.boxes}, Holds::priors}};
  }

 private:
  struct Sizes {
    int64_t images, priors, classes;
  };

  Sizes sizes_of(Views given) const {
    const Shape &loc = given[0].shape(), &conf = given[1].shape(), &priors = given[2].shape();
    const int size = params_.normalized ? 4 : 5, rows = params_.variance_in_target ? 1 : 2;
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

  void check(Views given) const override { sizes_of(given); }
  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return {1, 1, rows_of(sizes_of(given)), 7};
  }

  DetectionTask task(Views given, Views outputs) const override {
    const Sizes s = sizes_of(given);
    const auto at_most = [](int limit, int64_t all) {
      return limit < 0 ? all : std::min<int64_t>(limit, all);
    };
    const int64_t walked = at_most(params_.top_k, s.priors);
    const Selection plan{.lists = s.images * s.classes,
                         .candidates = s.priors,
                         .lists_a_unit = s.classes,
                         .scanned = s.priors * s.classes,
                         .walked = walked,
                         .kept = at_most(params_.keep_top_k, walked),
                         .rule = {static_cast<float>(params_.iou_threshold)},
                         .lists_a_merge = s.classes,
                         .cut = at_most(params_.keep_top_k, INT64_MAX),
                         .index_breaks_ties = true,
                         .rows = rows_of(s)};
    const Shape& priors = given[2].shape();
    DetectionTask task{};
    task.plan = plan;
    task.params = params_;
    task.loc = reals_of(given[0]);
    task.conf = reals_of(given[1]);
    task.priors = reals_of(given[2]);
    task.prior_count = static_cast<uint32_t>(s.priors);
    task.classes = static_cast<uint32_t>(s.classes);
    task.priors_step = priors.rank() == 3 && priors[0] > 1 ? priors[1] * priors[2] : 0;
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
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.iou_threshold, f.score_threshold, f.input_height, f.input_width);
  return std::make_shared<DetectionOutput>(p, label);
}

DialectSchema openvino(const Fields& f) {
  const Field<P> code_type = choice(&P::centre_size, {{"caffe.PriorBoxParameter.CORNER", false},
                                                      {"caffe.PriorBoxParameter.CENTER_SIZE", true},
                                                      {"CORNER", false},
                                                      {"CENTER_SIZE", true}});
  return DialectOf<P>{
      .dialect = Dialect::openvino,
      .attributes = {{"nms_threshold", f.iou_threshold, {.example = 0.45}},
                     // The engine reads the first entry alone.
                     {"keep_top_k", {&P::keep_top_k, rule::whole().list(1)}, {.example = 200}},
                     {"top_k", {&P::top_k, rule::whole()}, {.fallback = -1, .example = 400}},
                     {"confidence_threshold", f.score_threshold, {.fallback = 0, .example = 0.01}},
                     {"background_label_id", {&P::background, rule::whole(-1)}, {.fallback = 0}},
                     {"decrease_label_id", &P::best_class_only, {.fallback = false}},
                     {"code_type", code_type, {.fallback = "CORNER"}},
                     {"share_location", &P::share_location, {.fallback = true}},
                     {"variance_encoded_in_target", &P::variance_in_target, {.fallback = false}},
                     {"normalized", &P::normalized, {.fallback = false, .example = true}},
                     {"input_height", f.input_height, {.fallback = 1}},
                     {"input_width", f.input_width, {.fallback = 1}},
                     {"clip_before_nms", &P::clip_before, {.fallback = false}},
                     {"clip_after_nms", &P::clip_after, {.fallback = false}},
                     {"num_classes", {&P::classes, rule::whole(-1)}, {.fallback = 0}},
                     {"objectness_score", only_checked<P>(rule::finite()), {.optional = true}}},
      // Files that were converted from Caffe carry its adaptive threshold, and its settings for
      // resizing pictures and for saving and showing results.
      .ignored = {"eta", "prob", "resize_mode", "height", "width", "height_scale", "width_scale",
                  "pad_mode", "pad_value", "interp_mode", "output_directory", "output_name_prefix",
                  "output_format", "label_map_file", "name_size_file", "num_test_image",
                  "save_file", "visualize", "visualize_threshold"},
      .make = make};
}

}  // namespace

NodePtr make_node(const DetectionOutputParams& params) {
  return entry_point("DetectionOutput", [&] { return make(params, "DetectionOutput"); });
}

OperatorSchema detection_output_schema() {
  return {.name = "DetectionOutput",
          .dialects = {openvino({})},
          .example = {Dialect::openvino, {.boxes = 8732, .classes = 80}}};
}

}  // namespace roikit
