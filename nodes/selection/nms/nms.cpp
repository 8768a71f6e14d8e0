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
  if (p.per_class) return class_list_ports(true);
  return {
      {.name = "boxes", .role = PortRole::reals, .takes_whole_count = true},
      {.name = "scores", .role = PortRole::reals, .takes_whole_count = true},
      {.name = "idxs", .role = PortRole::integers, .optional = true, .takes_whole_count = true}};
}

class Nms final : public SelectionNode<NmsTask, P> {
 public:
  Nms(const P& p, const std::string& label)
      : SelectionNode(p, "Nms", ports_of(p),
                      {{.name = "selected", .role = PortRole::integers, .counted_by = 1},
                       {.name = "count", .role = PortRole::integers}},
                      label) {}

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
  std::size_t engine_outputs() const override { return 1; }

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
    if (params_.per_class) class_lists_of(given, true);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    if (port == 1) return {1};
    return params_.per_class ? Shape{class_lists_of(given, false).plan.rows, 3} : given[1].shape();
  }

  NmsTask task(Views given, Views outputs) const override {
    NmsTask task{};
    task.encoding = params_.encoding;
    task.columns = params_.per_class ? 3 : 1;
    task.selected = data_of<int64_t>(outputs, 0);
    task.count = data_of<int64_t>(outputs, 1);
    if (params_.per_class) {
      static_cast<ClassLists&>(task) = class_lists_of(given, !outputs.empty());
      return task;
    }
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
  return {.name = "Nms",
          .dialects = {onnx, torchvision},
          .example = {Dialect::torchvision, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
