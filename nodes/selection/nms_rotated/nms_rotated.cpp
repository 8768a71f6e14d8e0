// NmsRotated: its node and its dialect.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/nms_rotated/task.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

namespace reference {
void run(const NmsRotatedParams& p, Views inputs, Views outputs, Workspace& room);
}

namespace {

class NmsRotated final : public SelectionNode<NmsRotatedTask> {
 public:
  NmsRotated(const NmsRotatedParams& params, const std::string& label)
      : SelectionNode("NmsRotated", class_list_ports(false),
                      {{.name = "selected_indices", .role = PortRole::integers, .counted_by = 3},
                       {.name = "selected_scores", .role = PortRole::reals, .counted_by = 3},
                       {.name = "valid_outputs", .role = PortRole::integers},
                       {.name = "count", .role = PortRole::integers, .extra = true}},
                      label),
        params_(params) {
    check_integer_type("index_type", params.index_type);
  }

 private:
  void check(Views given) const override { check_class_lists(given, 5); }
  void check_settings(Views given) const override { class_lists_of(given, true); }

  Shape output_shape(std::size_t port, Views given) const override {
    return port < 2 ? Shape{class_lists_of(given, false).plan.rows, 3} : Shape{1};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return port % 2 == 0 ? params_.index_type : Operator::output_type(port, desc);
  }

  NmsRotatedTask task(Views given, Views outputs) const override {
    NmsRotatedTask task{class_lists_of(given, !outputs.empty()),
                        params_.clockwise,
                        params_.index_type,
                        data_of<void>(outputs, 0),
                        data_of<void>(outputs, 2),
                        data_of<float>(outputs, 1),
                        data_of<int64_t>(outputs, 3)};
    task.plan.by_score = params_.by_score;
    return task;
  }

  void run_reference(Views given, Views outputs, reference::Workspace& room) const override {
    reference::run(params_, given, outputs, room);
  }

  NmsRotatedParams params_;
};

}  // namespace

NodePtr make_node(const NmsRotatedParams& params) {
  return entry_point("NmsRotated", [&] { return std::make_shared<NmsRotated>(params, ""); });
}

OperatorEntry nms_rotated_entry() {
  return {"NmsRotated",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            const AttributeReader read(attributes,
                                       {"sort_result_descending", "output_type", "clockwise"});
            return std::make_shared<NmsRotated>(
                NmsRotatedParams{read.flag("clockwise", true),
                                 read.flag("sort_result_descending", true),
                                 read.integer_type("output_type")},
                label);
          }};
}

}  // namespace roikit
