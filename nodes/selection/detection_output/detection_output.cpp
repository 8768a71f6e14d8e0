// DetectionOutput: its node and its dialect.
#include "nodes/selection/detection_output/task.hpp"
#include "nodes/selection/node.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

namespace reference {
void run(const DetectionOutputParams& p, Views inputs, Views outputs, Workspace& room);
}

namespace {

class DetectionOutput final : public SelectionNode<DetectionTask> {
 public:
  DetectionOutput(const DetectionOutputParams& p, const std::string& label)
      : SelectionNode(
            "DetectionOutput",
            {{"loc", PortRole::reals}, {"conf", PortRole::reals}, {"priors", PortRole::reals}},
            {{"y", PortRole::reals}}, label),
        params_(p) {
    check_iou_threshold("nms_threshold", p.iou_threshold);
    check_finite("confidence_threshold", p.score_threshold);
    check_range("input_height", p.input_height, 1, INT32_MAX);
    check_range("input_width", p.input_width, 1, INT32_MAX);
    if (p.best_class_only && p.background != 0)
      fail("background_label_id is {}; must be 0 with decrease_label_id", p.background);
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
                         .rule = {params_.iou_threshold},
                         .lists_a_merge = s.classes,
                         .cut = at_most(params_.keep_top_k, INT64_MAX),
                         .index_breaks_ties = true,
                         .rows = rows_of(s)};
    const Shape& priors = given[2].shape();
    return {{{},
             plan,
             params_,
             reals_of(given[0]),
             reals_of(given[1]),
             reals_of(given[2]),
             static_cast<uint32_t>(s.priors),
             static_cast<uint32_t>(s.classes),
             priors.rank() == 3 && priors[0] > 1 ? priors[1] * priors[2] : 0,
             params_.score_threshold},
            data_of<float>(outputs, 0),
            {}};
  }

  void run_reference(Views given, Views outputs, reference::Workspace& room) const override {
    reference::run(params_, given, outputs, room);
  }

  DetectionOutputParams params_;
};

DetectionOutputParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(
      attributes, {"nms_threshold", "keep_top_k", "top_k", "confidence_threshold",
                   "background_label_id", "decrease_label_id", "code_type", "share_location",
                   "variance_encoded_in_target", "normalized", "input_height", "input_width",
                   "clip_before_nms", "clip_after_nms", "objectness_score"});
  const std::vector<int> keep = read.integers("keep_top_k", INT32_MIN, INT32_MAX);
  if (keep.empty()) fail("keep_top_k is empty; must have an entry");
  read.finite("objectness_score", 0);
  return {.iou_threshold = read.finite("nms_threshold"),
          .score_threshold = read.finite("confidence_threshold", 0),
          .top_k = read.integer("top_k", INT32_MIN, INT32_MAX, -1),
          .keep_top_k = keep[0],
          .background = read.integer("background_label_id", -1, INT32_MAX, 0),
          .best_class_only = read.flag("decrease_label_id", false),
          .centre_size = read.choice<bool>("code_type",
                                           {{"caffe.PriorBoxParameter.CORNER", false},
                                            {"caffe.PriorBoxParameter.CENTER_SIZE", true}},
                                           "caffe.PriorBoxParameter.CORNER"),
          .share_location = read.flag("share_location", true),
          .variance_in_target = read.flag("variance_encoded_in_target", false),
          .normalized = read.flag("normalized", false),
          .input_height = read.integer("input_height", 1, INT32_MAX, 1),
          .input_width = read.integer("input_width", 1, INT32_MAX, 1),
          .clip_before = read.flag("clip_before_nms", false),
          .clip_after = read.flag("clip_after_nms", false)};
}

}  // namespace

NodePtr make_node(const DetectionOutputParams& params) {
  return entry_point("DetectionOutput",
                     [&] { return std::make_shared<DetectionOutput>(params, ""); });
}

OperatorEntry detection_output_entry() {
  return {"DetectionOutput",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<DetectionOutput>(from_openvino(attributes), label);
          }};
}

}  // namespace roikit
