// NmsRotated: its node and its schema.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/nms_rotated/task.hpp"
#include "nodes/selection/one_list.hpp"
#include "roikit/heads.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const NmsRotatedParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = NmsRotatedParams;

OneList one_list(const P& p) { return {.numbers = 5, .with_boxes = p.with_boxes}; }

class NmsRotated final : public SelectionNode<NmsRotatedTask, P> {
 public:
  NmsRotated(const P& p, const std::string& label)
      : SelectionNode(p, "NmsRotated", p.per_class ? class_list_ports(false) : one_list(p).inputs(),
                      p.per_class ? scored_row_ports() : one_list(p).outputs(), label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return params_.per_class ? class_list_example(sizes, 5) : one_list(params_).example(sizes);
  }

 private:
  std::size_t engine_outputs() const override { return outputs().size() - 1; }

  void check(Views given) const override {
    if (params_.per_class) return check_class_lists(given, 5);
    one_list(params_).check(*this, given);
  }
  void check_settings(Views given) const override {
    if (params_.per_class) class_lists_of(given, true);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    if (!params_.per_class) return one_list(params_).output_shape(outputs()[port], given);
    return port < 2 ? Shape{class_lists_of(given, false).plan.rows, 3} : Shape{1};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return params_.per_class && port % 2 == 0 ? params_.index_type
                                              : Operator::output_type(port, desc);
  }

  NmsRotatedTask task(Views given, Views outputs) const override {
    const double radians = to_radians(params_.in_degrees, params_.clockwise);
    if (!params_.per_class)
      return {one_list(params_).task(given, outputs, {rounded_down(params_.iou_threshold)}),
              radians};
    NmsRotatedTask task{class_lists_of(given, !outputs.empty()), radians};
    task.selected = selected_rows_of(outputs);
    task.plan.by_score = params_.by_score;
    return task;
  }
};

Field<P> iou_threshold() { return {"iou_threshold", &P::iou_threshold, iou_rule()}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, iou_threshold());
  check_index_type("index_type", p.index_type);
  if (p.per_class ? p.with_boxes : p.index_type != DataType::i64)
    fail("with_boxes is for one list, and index_type for per_class; one is set for the other");
  return std::make_shared<NmsRotated>(p, label);
}

}  // namespace

NodePtr make_node(const NmsRotatedParams& params) {
  return entry_point("NmsRotated", [&] { return make(params, "NmsRotated"); });
}

[[gnu::cold]] OperatorSchema nms_rotated_schema() {
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"NMSRotated"},
      .attributes = {{"sort_result_descending", &P::by_score, {.fallback = true}},
                     {"output_type", index_type_by_name(&P::index_type), {.fallback = "i64"}},
                     {"clockwise", &P::clockwise, {.fallback = true}}},
      .make = make};
  const AttributeOf<P> threshold{"iou_threshold", iou_threshold(), {.example = 0.5}};
  const DialectOf<P> mmcv{
      .dialect = Dialect::mmcv,
      .operator_names = {"nms_rotated"},
      .fixed = {.per_class = false, .with_boxes = true},
      .attributes = {threshold, {"clockwise", &P::clockwise, {.fallback = true}}},
      .make = make};
  const DialectOf<P> detectron2{
      .dialect = Dialect::detectron2,
      .operator_names = {"nms_rotated", "batched_nms_rotated"},
      .fixed = {.clockwise = false, .per_class = false, .in_degrees = true},
      .attributes = {threshold},
      .make = make};
  return {.name = "NmsRotated",
          .dialects = {openvino, mmcv, detectron2},
          .example = {Dialect::openvino, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
