// Nms: its node and its schema.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/nms/task.hpp"
#include "nodes/selection/one_list.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const NmsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = NmsParams;

constexpr OneList one_list{.numbers = 4};

std::vector<Port> ports_of(const NmsParams& p) {
  if (!p.per_class) return one_list.inputs();
  std::vector<Port> ports = class_list_ports(true);
  if (p.with_scores) ports.push_back(sigma_port());
  return ports;
}

std::vector<Port> outputs_of(const NmsParams& p) {
  return p.with_scores ? scored_row_ports() : one_list.outputs();
}

class Nms final : public SelectionNode<NmsTask, P> {
 public:
  Nms(const P& p, const std::string& label)
      : SelectionNode(p, "Nms", ports_of(p), outputs_of(p), label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return params_.per_class ? class_list_example(sizes, 4) : one_list.example(sizes);
  }

 private:
  std::size_t engine_outputs() const override { return outputs().size() - 1; }

  void check(Views given) const override {
    if (params_.per_class) return check_class_lists(given, 4);
    one_list.check(*this, given);
  }

  void check_settings(Views given) const override {
    if (params_.per_class) class_lists_of(given, true, params_.with_scores);
    if (const float sigma = given.size() > 5 ? reals_of(given[5])[0] : 0; sigma != 0)
      fail_as(ErrorKind::unsupported, "soft_nms_sigma is {}; must be 0, as that is for SoftNms",
              sigma);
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
    NmsTask task{params_.per_class
                     ? class_lists_of(given, !outputs.empty(), params_.with_scores)
                     : one_list.task(given, outputs, {rounded_down(params_.iou_threshold)}),
                 params_.encoding};
    if (params_.per_class && !outputs.empty()) {
      check_settings(given);
      task.selected = selected_rows_of(outputs);
    }
    task.plan.by_score = params_.by_score;
    if (params_.over_smaller) task.plan.rule = task.plan.rule.over_the_smaller();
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

[[gnu::cold]] OperatorSchema nms_schema() {
  const Field<P> centres{rule::flag(), [](P& p, Numbers flag) {
                           p.encoding =
                               flag[0] == 0 ? P::Encoding::any_corners : P::Encoding::centre;
                         }};
  const AttributeOf<P> metric{"match_metric",
                              choice(&P::over_smaller, {{"iou", false}, {"ios", true}}),
                              {.optional = true}};
  const DialectOf<P> onnx{
      .dialect = Dialect::onnx,
      .operator_names = {"NonMaxSuppression"},
      .fixed = {.per_class = true},
      .attributes = {{"center_point_box", centres, {.fallback = false}}, metric},
      .make = make};
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .operator_names = {"nms", "batched_nms"},
      .attributes = {{"iou_threshold", iou_threshold(), {.example = 0.5}}, metric},
      .make = make};
  const Field<P> encoding =
      choice(&P::encoding, {{"corner", P::Encoding::any_corners}, {"center", P::Encoding::centre}});
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"NonMaxSuppression"},
      .fixed = {.per_class = true, .with_scores = true},
      .attributes = {{"box_encoding", encoding, {.fallback = "corner"}},
                     {"sort_result_descending", &P::by_score, {.fallback = true}},
                     {"output_type", index_type_by_name(&P::index_type), {.fallback = "i64"}},
                     metric},
      .make = make};
  return {.name = "Nms",
          .dialects = {onnx, torchvision, openvino},
          .example = {Dialect::torchvision, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
