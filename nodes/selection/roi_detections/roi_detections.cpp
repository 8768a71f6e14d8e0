// RoiDetections: its node and its schema.
#include "nodes/selection/heads/inputs.hpp"
#include "nodes/selection/packed_ports.hpp"
#include "nodes/selection/roi_detections/task.hpp"
#include "roikit/stages.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const RoiDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = RoiDetectionsParams;

// `[R, K]`, or `[R, K, 1, 1]` as a convolution or a vote leaves it.
bool is_table(const Shape& shape) {
  return shape.rank() == 2 || (shape.rank() == 4 && shape[2] == 1 && shape[3] == 1);
}

class RoiDetections final : public SelectionNode<RoiDetectionTask, P> {
 public:
  RoiDetections(const P& p, const std::string& label)
      : SelectionNode(p, "RoiDetections",
                      {{.name = "logits", .role = PortRole::reals, .takes_whole_count = true},
                       {.name = "deltas", .role = PortRole::reals, .takes_whole_count = true},
                       {.name = "rois", .role = PortRole::boxes, .image_first = true},
                       {.name = "image_sizes", .role = PortRole::reals}},
                      detection_ports(), label) {}

  int64_t needed_bytes(Views given, DataType /*precision*/) const override {
    return static_cast<int64_t>(given[0].desc().bytes());
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    constexpr double usual_threshold = 0.05, passing = 0.01;
    return {{.shape = {sizes.boxes, sizes.classes},
             .holds = Holds::logits,
             .classes = sizes.classes,
             .numbers = {std::log(usual_threshold), passing}},
            {{sizes.boxes, 4 * sizes.classes}, Holds::deltas},
            {.shape = {sizes.boxes, 5},
             .holds = Holds::corners,
             .height = example_height,
             .width = example_width,
             .images = 1},
            example_image_sizes(1)};
  }

 private:
  static int64_t images_of(Views given) { return given[3].shape().elements() / 2; }

  std::size_t engine_outputs() const override { return outputs().size() - own_packed_ports; }

  void check(Views given) const override {
    const Shape &logits = given[0].shape(), &deltas = given[1].shape(), &sizes = given[3].shape();
    if (!is_table(logits) || logits[1] < 2) {
      fail(
          "logits has shape {}; must be [R, C] or [R, C, 1, 1], with the background and at least "
          "one more class",
          to_string(logits));
    }
    const int64_t rows = logits[0], classes = logits[1];
    check_range("the number of rois", rows, 0, max_boxes);
    check_range("the number of classes", classes, 2, max_channels);
    if (!is_table(deltas) || deltas[0] != rows ||
        (deltas[1] != 4 * classes && deltas[1] != 4 && deltas[1] != 8)) {
      fail(
          "deltas has shape {0}; must be [R, C * 4] = [{1}, {2}], or [{1}, 4] or [{1}, 8] for all "
          "classes",
          to_string(deltas), rows, 4 * classes);
    }
    if (given[2].shape() != Shape{rows, 5})
      fail("rois has shape {}; must be [R, 5] = [{}, 5]", to_string(given[2].shape()), rows);
    if (sizes != Shape{2})
      check_shape("image_sizes", sizes, {-1, 2}, "[N, 2], or [2] for one image");
    check_score_places(round_up(rows, SoftmaxTiles::lanes) * classes, images_of(given));
  }

  // A box's scores sum to 1, so only so many can pass the threshold. Each term of that sum may be
  // off by a rounding.
  int64_t most_candidates_of_a_box(int64_t classes) const {
    const double sum = 1 + 0x1p-22 * static_cast<double>(classes);
    return static_cast<int64_t>(
        std::min(static_cast<double>(classes - 1), sum / std::abs(params_.score_threshold) + 1));
  }

  Shape output_shape(std::size_t port, Views given) const override {
    return packed_shape(outputs()[port], images_of(given), task(given, {}).plan.rows);
  }

  RoiDetectionTask task(Views given, Views outputs) const override {
    const int64_t rows = given[0].shape()[0], classes = given[0].shape()[1],
                  images = images_of(given);
    const HeadMaps one_map{
        .levels = {{.scores = {reals_of(given[0]), Strides::of(Layout::nspc, classes, rows)},
                    .channels = static_cast<uint32_t>(classes),
                    .pixels = static_cast<uint32_t>(rows),
                    .cell_anchors = 1}},
        .level_count = 1,
        .layout = Layout::nspc,
        .images = 1,
        .classes = static_cast<uint32_t>(classes),
        .anchors = static_cast<uint32_t>(rows)};
    RoiDetectionTask task{};
    task.tiles = SoftmaxTiles::of(one_map, least_above(params_.score_threshold));
    const int64_t all = images == 0 ? 0 : rows * most_candidates_of_a_box(classes),
                  kept = std::min<int64_t>(params_.most, all);
    // One empty list stands in for no image, so that the count is still written.
    task.plan = {.lists = std::max<int64_t>(images, 1),
                 .candidates = all,
                 .scanned = task.tiles.image_size(),
                 .walked = all,
                 .kept = kept,
                 .rule = {rounded_down(params_.iou_threshold)},
                 .rows = images * kept};
    task.images = {reals_of(given[2]), RowCounts(given.first(3)), rows, images};
    task.deltas = reals_of(given[1]);
    task.delta_columns = given[1].shape()[1];
    task.coder = {Corners::at({params_.divisors.data(), DataType::f64}, 0),
                  image_facts_of(given[3], Fault::image_sizes)};
    task.rows = packed_rows_of(outputs, images);
    return task;
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    constexpr double passes = 3;  // a softmax, against one plain read
    const TensorDesc logits{desc.input_shapes[0], desc.inputs[0].type};
    return stage_cost(desc, isa, static_cast<int64_t>(logits.bytes()), passes);
  }
};

struct Fields {
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite(0, 1)};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> most{"most", &P::most, rule::whole(1)};
  Field<P> divisors{rule::positive().list(4, 4),
                    [](P& p, Numbers four) { std::ranges::copy(four, p.divisors.begin()); }};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.score_threshold, f.iou_threshold, f.most);
  f.divisors.rule.check("divisors", p.divisors);
  return std::make_shared<RoiDetections>(p, label);
}

}  // namespace

NodePtr make_node(const RoiDetectionsParams& params) {
  return entry_point("RoiDetections", [&] { return make(params, "RoiDetections"); });
}

// The other spellings are those of FasterRCNN's arguments.
[[gnu::cold]] OperatorSchema roi_detections_schema() {
  const Fields f;
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .attributes = {{"score_thresh",
                      f.score_threshold,
                      {.fallback = 0.05, .spellings = {"box_score_thresh"}}},
                     {"nms_thresh",
                      f.iou_threshold,
                      {.fallback = 0.5, .spellings = {"box_nms_thresh"}}},
                     {"detections_per_img",
                      f.most,
                      {.fallback = 100, .spellings = {"box_detections_per_img"}}},
                     {"bbox_reg_weights", f.divisors, {.fallback = Attribute{10, 10, 5, 5}}}},
      .make = make};
  return {.name = "RoiDetections",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.boxes = 1000, .classes = 91}}};
}

}  // namespace roikit
