#include "plugins/openvino/stage.hpp"

#include <sstream>

namespace roikit::openvino {

bool Stage::visit_attributes(ov::AttributeVisitor& visitor) {
  visitor.on_attribute("op", op_);
  visitor.on_attribute("attributes", attributes_);
  visitor.on_attribute("outputs", outputs_);
  return true;
}

ov::Dimension Stage::size_from(const std::string& text) const {
  if (text == "?") return ov::Dimension::dynamic();
  if (const std::size_t star = text.find('*'); star != std::string::npos)
    return size_from(text.substr(0, star)) * size_from(text.substr(star + 1));
  const std::size_t dot = text.find('.');
  if (dot == std::string::npos) return std::stoll(text);
  const ov::PartialShape& input = get_input_partial_shape(std::stoul(text));
  return input.rank().is_static() ? input[std::stoll(text.substr(dot + 1))]
                                  : ov::Dimension::dynamic();
}

void Stage::validate_and_infer_types() {
  if (!runner_) runner_ = std::make_shared<Runner>(op_, attributes_, op_);
  std::istringstream outputs(outputs_);
  std::size_t port = 0;
  for (std::string output; outputs >> output; ++port) {
    std::istringstream parts(output);
    std::string type;
    std::getline(parts, type, ',');
    std::vector<ov::Dimension> sizes;
    for (std::string size; std::getline(parts, size, ',');) sizes.push_back(size_from(size));
    set_output_type(port, ov::element::Type(type), sizes);
  }
}

std::shared_ptr<ov::Node> Stage::clone_with_new_inputs(const ov::OutputVector& inputs) const {
  auto clone = std::make_shared<Stage>();
  clone->op_ = op_;
  clone->attributes_ = attributes_;
  clone->outputs_ = outputs_;
  clone->runner_ = runner_;
  clone->set_arguments(inputs);
  clone->validate_and_infer_types();
  return clone;
}

bool Stage::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
  runner_->run(outputs, inputs);
  return true;
}

}  // namespace roikit::openvino
