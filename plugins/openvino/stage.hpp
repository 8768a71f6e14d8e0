// An operation that stands for a whole stage of an exported model, and runs one of roikit's nodes.
#pragma once

#include <openvino/op/op.hpp>

#include "plugins/openvino/runner.hpp"

namespace roikit::openvino {

class Stage final : public ov::op::Op {
 public:
  OPENVINO_OP("RoikitStage", "roikit");

  bool visit_attributes(ov::AttributeVisitor& visitor) override;
  void validate_and_infer_types() override;
  std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;

  bool has_evaluate() const override { return true; }
  bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;

 private:
  ov::Dimension size_from(const std::string& text) const;

  std::string op_, attributes_;
  /// Each output's type and sizes, as in "f32,0.0,1.1,7,7 i64,?". A size is a number, an input's
  /// index with one of its axes, a product of those, or a question mark if it depends on values.
  std::string outputs_;
  std::shared_ptr<const Runner> runner_;  // clones share it
};

}  // namespace roikit::openvino
