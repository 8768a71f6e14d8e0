// NmsRotated: its node and its schema.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/nms_rotated/task.hpp"
#include "roikit/heads.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const NmsRotatedParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = NmsRotatedParams;

class NmsRotated final : public SelectionNode<NmsRotatedTask, P> {
 public:
  NmsRotated(const P& p, const std::string& label)
      : SelectionNode(p, "NmsRotated", class_list_ports(false), scored_row_ports(), label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return class_list_example(sizes, 5);
  }

 private:
  std::size_t engine_outputs() const override { return 3; }

  void check(Views given) const override { check_class_lists(given, 5); }
  void check_settings(Views given) const override { class_lists_of(given, true); }

  Shape output_shape(std::size_t port, Views given) const override {
    return port < 2 ? Shape{class_lists_of(given, false).plan.rows, 3} : Shape{1};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return port % 2 == 0 ? params_.index_type : Operator::output_type(port, desc);
  }

  NmsRotatedTask task(Views given, Views outputs) const override {
    NmsRotatedTask task{class_lists_of(given, !outputs.empty())};
    task.clockwise = params_.clockwise;
    task.selected = selected_rows_of(outputs);
    task.plan.by_score = params_.by_score;
    return task;
  }
};

NodePtr make(const P& p, const std::string& label) {
  check_index_type("index_type", p.index_type);
  return std::make_shared<NmsRotated>(p, label);
}

}  // namespace

NodePtr make_node(const NmsRotatedParams& params) {
  return entry_point("NmsRotated", [&] { return make(params, "NmsRotated"); });
}

OperatorSchema nms_rotated_schema() {
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .operator_names = {"NMSRotated"},
      .attributes = {{"sort_result_descending", &P::by_score, {.fallback = true}},
                     {"output_type", index_type_by_name(&P::index_type), {.fallback = "i64"}},
                     {"clockwise", &P::clockwise, {.fallback = true}}},
      .make = make};
  return {.name = "NmsRotated",
          .dialects = {openvino},
          .example = {Dialect::openvino, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
