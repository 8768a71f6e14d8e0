// Nms: its node and its dialects.
#include "nodes/selection/class_lists.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

namespace reference {
void run(const NmsParams& p, Views inputs, Views outputs, Workspace& room);
}

namespace {

std::vector<Port> ports_of(const NmsParams& p) {
  if (p.per_class) return class_list_ports(true);
  return {
      {"boxes", PortRole::reals}, {"scores", PortRole::reals}, {"idxs", PortRole::integers, true}};
}

class Nms final : public SelectionNode<NmsTask> {
 public:
  Nms(const NmsParams& params, const std::string& label)
      : SelectionNode("Nms", ports_of(params),
                      {{.name = "selected", .role = PortRole::integers, .counted_by = 1},
                       {.name = "count", .role = PortRole::integers, .extra = true}},
                      label),
        params_(params) {
    check_enum("encoding", params.encoding, NmsParams::Encoding::centre);
    check_iou_threshold("iou_threshold", params.iou_threshold);
  }

 private:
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
    NmsTask task{{},
                 params_.encoding,
                 nullptr,
                 DataType::i64,
                 params_.per_class ? 3 : 1,
                 data_of<int64_t>(outputs, 0),
                 data_of<int64_t>(outputs, 1)};
    if (params_.per_class) {
      static_cast<ClassLists&>(task) = class_lists_of(given, !outputs.empty());
      return task;
    }
    const int64_t all = given[1].shape()[0];
    const Selection plan{.lists = 1,
                         .candidates = all,
                         .scanned = all,
                         .walked = all,
                         .kept = all,
                         .rule = {rounded_down(params_.iou_threshold)},
                         .rows = all};
    static_cast<ClassLists&>(task) = {{},  plan, reals_of(given[0]), reals_of(given[1]), 1,
                                      NAN, NAN};
    if (given.size() > 2) {
      task.groups = given[2].data();
      task.group_type = given[2].type();
    }
    return task;
  }

  void run_reference(Views given, Views outputs, reference::Workspace& room) const override {
    reference::run(params_, given, outputs, room);
  }

  NmsParams params_;
};

NmsParams translate(Dialect dialect, const Attributes& attributes) {
  using Encoding = NmsParams::Encoding;
  if (dialect == Dialect::torchvision)
    return {.iou_threshold =
                AttributeReader(attributes, {"iou_threshold"}).number("iou_threshold")};
  const bool centres =
      AttributeReader(attributes, {"center_point_box"}).flag("center_point_box", false);
  return {.per_class = true, .encoding = centres ? Encoding::centre : Encoding::any_corners};
}

}  // namespace

NodePtr make_node(const NmsParams& params) {
  return entry_point("Nms", [&] { return std::make_shared<Nms>(params, ""); });
}

OperatorEntry nms_entry() {
  return {"Nms",
          {Dialect::onnx, Dialect::torchvision},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<Nms>(translate(dialect, attributes), label);
          }};
}

}  // namespace roikit
