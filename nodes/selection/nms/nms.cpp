// Nms: its node and its schema.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/nms/task.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const NmsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = NmsParams;

std::vector<Port> ports_of(const NmsParams& p) {
  if (p.per_class) {
    std::vector<Port> ports = class_list_ports(true);
    if (p.with_scores)
      ports.push_back({.name = "soft_nms_sigma", .role = PortRole::settings, .optional = true});
    return ports;
  }
  return {
      {.name = "boxes", .role = PortRole::reals, .takes_whole_count = true},
      {.name = "scores", .role = PortRole::reals, .takes_whole_count = true},
      {.name = "idxs", .role = PortRole::integers, .optional = true, .takes_whole_count = true}};
}

std::vector<Port> outputs_of(const NmsParams& p) {
  if (p.with_scores) return scored_row_ports();
  return {{.name = "selected", .role = PortRole::integers, .counted_by = 1},
          {.name = "count", .role = PortRole::integers}};
}

class Nms final : public SelectionNode<NmsTask, P> {
 public:
  Nms(const P& p, const std::string& label)
      : SelectionNode(p, "Nms", ports_of(p), outputs_of(p), label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    if (params_.per_class) return class_list_example(sizes, 4);
    std::vector<ExampleInput> all{{.shape = {sizes.boxes, 4},
                                   .holds = Holds::corners,
                                   .height = example_height,
                                   .width = example_width},
                                  {{sizes.boxes}, Holds::scores}};
    if (sizes.classes > 1)
      all.push_back({.shape = {sizes.boxes}, .holds = Holds::class_ids, .classes = sizes.classes});
    return all;
  }

 private:
  std::size_t engine_outputs() const override { return outputs().size() - 1; }

  void check(Views given) const override {
    if (params_.per_class) return check_class_lists(given, 4);
    const Shape& boxes = given[0].shape();
    check_shape("boxes", boxes, {-1, 4}, "[B, 4]");
    for (std::size_t i = 1; i < given.size(); ++i) {
      if (given[i].shape() != Shape{boxes[0]})
        fail("{} has shape {}; must be [{}], one for each box", input(i).name,
             to_string(given[i].shape()), boxes[0]);
    }
    check_score_count("scores", given[1].shape(), 1);
  }

  void check_settings(Views given) const override {
    if (params_.per_class) class_lists_of(given, true, params_.with_scores);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    if (outputs()[port].counted_by < 0) return {1};
    return params_.per_class ? Shape{class_lists_of(given, false).plan.rows, 3} : given[1].shape();
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return params_.with_scores && port % 2 == 0 ? params_.index_type
                                                : Operator::output_type(port, desc);
  }

  NmsTask task(Views given, Views outputs) const override {
    NmsTask task{};
    task.encoding = params_.encoding;
    if (params_.per_class) {
      static_cast<ClassLists&>(task) = class_lists_of(given, !outputs.empty(), params_.with_scores);
      task.plan.by_score = params_.by_score;
    }
    task.selected = selected_rows_of(outputs);
    if (params_.per_class) return task;
    const int64_t all = given[1].shape()[0];
    task.plan = {.lists = 1,
                 .candidates = all,
                 .scanned = all,
                 .walked = all,
                 .kept = all,
                 .rule = {rounded_down(params_.iou_threshold)},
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
    return task;
  }
};

Field<P> iou_threshold() { return {"iou_threshold", &P::iou_threshold, iou_rule()}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, iou_threshold(),
               Field<P>{"encoding", &P::encoding, rule::up_to(P::Encoding::centre)});
  check_index_type("index_type", p.index_type);
  if (p.with_scores && !p.per_class) fail("with_scores is set; it needs per_class");
  if (!p.with_scores && (p.by_score || p.index_type != DataType::i64))
    fail("by_score or index_type is set; both need with_scores");
  return std::make_shared<Nms>(p, label);
}

}  // namespace

NodePtr make_node(const NmsParams& params) {
  return entry_point("Nms", [&] { return make(params, "Nms"); });
}

OperatorSchema nms_schema() {
  const Field<P> centres{rule::flag(), [](P& p, Numbers flag) {
                           p.encoding =
                               flag[0] == 0 ? P::Encoding::any_corners : P::Encoding::centre;
                         }};
  const DialectOf<P> onnx{.dialect = Dialect::onnx,
                          .operator_names = {"NonMaxSuppression"},
                          .fixed = {.per_class = true},
                          .attributes = {{"center_point_box", centres, {.fallback = false}}},
                          .make = make};
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .operator_names = {"nms", "batched_nms"},
      .attributes = {{"iou_threshold", iou_threshold(), {.example = 0.5}}},
      .make = make};
  const Field<P> encoding =
      choice(&P::encoding, {{"corner", P::Encoding::any_corners}, {"center", P::Encoding::centre}});
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"NonMaxSuppression"},
      .fixed = {.per_class = true, .with_scores = true},
      .attributes = {{"box_encoding", encoding, {.fallback = "corner"}},
                     {"sort_result_descending", &P::by_score, {.fallback = true}},
                     {"output_type", index_type_by_name(&P::index_type), {.fallback = "i64"}}},
      .make = make};
  return {.name = "Nms",
          .dialects = {onnx, torchvision, openvino},
          .example = {Dialect::torchvision, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
