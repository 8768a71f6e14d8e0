#include "plugins/openvino/runner.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/constant.hpp>
#include <optional>
#include <sstream>

#include "roikit/roikit.hpp"
#include "runtime/host/cut.hpp"
#include "runtime/host/node_text.hpp"
#include "runtime/host/reused_tensors.hpp"

namespace roikit::openvino {
namespace {

class AttributeCollector final : public ov::AttributeVisitor {
 public:
  Attributes found;

  void on_adapter(const std::string& name, ov::ValueAccessor<void>& /*value*/) override {
    throw Error(ErrorKind::unsupported,
                "attribute " + name + " is of a kind that roikit does not read");
  }
  template <class T>
  using Of = ov::ValueAccessor<T>&;
  using Name = const std::string&;
  void on_adapter(Name name, Of<std::string> value) override { found[name] = value.get(); }
  void on_adapter(Name name, Of<bool> value) override { found[name] = value.get(); }
  void on_adapter(Name name, Of<std::int64_t> value) override { found[name] = value.get(); }
  void on_adapter(Name name, Of<double> value) override { found[name] = value.get(); }
  void on_adapter(Name name, Of<std::vector<std::int32_t>> value) override {
    list(name, value.get());
  }
  void on_adapter(Name name, Of<std::vector<std::int64_t>> value) override {
    list(name, value.get());
  }
  void on_adapter(Name name, Of<std::vector<float>> value) override { list(name, value.get()); }

 private:
  template <class T>
  void list(Name name, const std::vector<T>& values) {
    if (!values.empty()) found[name] = values;
  }
};

Attributes attributes_of(ov::Node& node) {
  AttributeCollector collector;
  node.visit_attributes(collector);
  return std::move(collector.found);
}

// NonMaxSuppression's last input, soft_nms_sigma.
constexpr std::size_t sigma_port = 5;

// A setting is a few numbers, and at most a cast, a scale and a reshape away from its constants.
constexpr std::size_t most_setting_elements = 16;
constexpr int most_setting_steps = 6;

// The value of a setting that depends on constants alone. A file with f16 weights has each of them
// behind a Convert.
std::optional<ov::Tensor> constant_value(const ov::Output<ov::Node>& value, int steps) {
  const ov::Node& node = *value.get_node();
  if (const auto* constant = ov::as_type<const ov::op::v0::Constant>(&node))
    return constant->get_tensor_view();
  if (steps == 0 || node.get_input_size() == 0 || node.get_output_size() != 1 ||
      value.get_partial_shape().is_dynamic() || value.get_element_type().is_dynamic() ||
      ov::shape_size(value.get_shape()) > most_setting_elements || !node.has_evaluate())
    return std::nullopt;
  ov::TensorVector inputs, outputs{ov::Tensor(value.get_element_type(), value.get_shape())};
  for (const ov::Output<ov::Node>& source : node.input_values()) {
    const std::optional<ov::Tensor> input = constant_value(source, steps - 1);
    if (!input) return std::nullopt;
    inputs.push_back(*input);
  }
  if (!node.evaluate(outputs, inputs)) return std::nullopt;
  return outputs[0];
}

void require_no_sigma(const ov::Output<ov::Node>& input) {
  const auto refuse = [](const auto& value) {
    std::ostringstream message;
    message << "soft_nms_sigma is " << value
            << "; must be 0, as the drop-in has no soft suppression";
    throw Error(ErrorKind::unsupported, message.str());
  };
  const std::optional<ov::Tensor> value = constant_value(input, most_setting_steps);
  if (!value) return refuse("known only when the model runs");
  for (const float sigma : ov::op::v0::Constant(*value).cast_vector<float>()) {
    if (sigma != 0) refuse(sigma);
  }
}

DataType type_of(const ov::element::Type& type) {
  if (type == ov::element::f32) return DataType::f32;
  if (type == ov::element::i32) return DataType::i32;
  if (type == ov::element::i64) return DataType::i64;
  if (type == ov::element::f16) return DataType::f16;
  if (type == ov::element::bf16) return DataType::bf16;
  throw Error(ErrorKind::invalid_type,
              "a tensor has type " + type.get_type_name() + "; must be f32, bf16, f16, i32 or i64");
}

Shape shape_of(const ov::Shape& shape) {
  return Shape(std::vector<std::int64_t>(shape.begin(), shape.end()));
}

TensorView view_of(const ov::Tensor& tensor) {
  return {tensor.get_size() == 0 ? nullptr : tensor.data(),
          {shape_of(tensor.get_shape()), type_of(tensor.get_element_type())}};
}

// A file's constants are packed, so one may start at any byte of the weights.
ov::Tensor aligned(const ov::Tensor& tensor) {
  if (tensor.get_size() == 0 ||
      reinterpret_cast<std::uintptr_t>(tensor.data()) % tensor.get_element_type().size() == 0)
    return tensor;
  ov::Tensor copy(tensor.get_element_type(), tensor.get_shape());
  std::memcpy(copy.data(), tensor.data(), tensor.get_byte_size());
  return copy;
}

// With all its bits set, a float of any width is a NaN, and an integer is -1.
constexpr int no_answer_byte = 0xFF;
// Each operation that counts its rows does so in its third output.
constexpr std::size_t count_port = 2;

// OpenVINO drops an error when it has one inference thread. Its caller must then not find what the
// last call left, or what no call wrote.
void mark_as_refused(ov::TensorVector& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].get_size() == 0) continue;
    std::memset(outputs[i].data(), i == count_port ? 0 : no_answer_byte,
                outputs[i].get_byte_size());
  }
}

TensorView resized(ov::Tensor& tensor, const Shape& shape) {
  const ov::Shape wanted(shape.begin(), shape.end());
  if (tensor.get_shape() != wanted) tensor.set_shape(wanted);
  return {tensor.get_size() == 0 ? nullptr : tensor.data(), view_of(tensor).desc()};
}

// Copies the first elements of `from`. The CPU plugin narrows i64 to i32 as it pleases.
void copy_into(const TensorView& to, const TensorView& from) {
  const std::int64_t count = to.shape().elements();
  if (count == 0) return;
  if (to.type() == from.type()) {
    std::memcpy(to.data(), from.data(), to.desc().bytes());
  } else if (to.type() == DataType::i32 && from.type() == DataType::i64) {
    std::copy_n(from.data<std::int64_t>(), count, to.data<std::int32_t>());
  } else if (to.type() == DataType::i64 && from.type() == DataType::i32) {
    std::copy_n(from.data<std::int32_t>(), count, to.data<std::int64_t>());
  } else {
    const TensorView rows(from.data(), {to.shape(), from.type()});
    std::memcpy(to.data(), reorder(rows, to.type(), Layout::ncsp).data(), to.desc().bytes());
  }
}

Tensor in_f32(const TensorView& view) {
  return view.type() == DataType::f32 ? Tensor(view.desc(), {view.data(), [](void*) {}})
                                      : reorder(view, DataType::f32, Layout::ncsp);
}

struct Settings {
  std::int64_t limit = 0;
  float least_overlap = 0, least_score = 0;
};

// OpenVINO's suppressions take any value for these three inputs. Each is turned into one that
// roikit takes and that gives the same boxes.
Settings settings_of(Views inputs) {
  const auto is_given = [&](std::size_t i) {
    return i < inputs.size() && inputs[i].shape().elements() == 1;
  };
  Settings own;
  if (is_given(2)) copy_into({&own.limit, Shape{1}}, inputs[2]);
  if (is_given(3)) own.least_overlap = *in_f32(inputs[3]).data<float>();
  if (is_given(4)) own.least_score = *in_f32(inputs[4]).data<float>();
  // No overlap or score reaches a NaN, and every overlap passes a negative number.
  if (std::isnan(own.least_overlap)) own.least_overlap = std::numeric_limits<float>::infinity();
  if (std::isnan(own.least_score)) own = {};
  if (own.least_overlap < 0) own = {std::min<std::int64_t>(own.limit, 1), 0, own.least_score};
  return own;
}

}  // namespace

Runner::Runner(std::string_view op, ov::Node& node)
    : primitives_(make_node(op, Dialect::openvino, attributes_of(node))),
      watched_(node.get_friendly_name(), attributes_of(node)) {
  if (op == "Nms" && node.get_input_size() > sigma_port)
    require_no_sigma(node.input_value(sigma_port));
  const std::size_t taken =
      op == "Nms" ? std::min(node.get_input_size(), sigma_port) : node.get_input_size();
  const std::vector<Port>& ports = primitives_.node().inputs();
  if (taken > ports.size() && !ports.back().repeats) {
    throw Error(ErrorKind::unsupported, "it has " + std::to_string(taken) +
                                            " inputs; roikit takes " +
                                            std::to_string(ports.size()));
  }
  std::vector<TensorDesc> known;
  for (std::size_t i = 0; i < taken; ++i) {
    const DataType type = type_of(node.get_input_element_type(i));
    if (node.get_input_partial_shape(i).is_static())
      known.push_back({shape_of(node.get_input_shape(i)), type});
  }
  if (known.size() == taken) primitives_.node().descriptors(known, {.device = Device::cpu});
}

Runner::Runner(std::string_view op, const std::string& attributes, const std::string& name)
    : primitives_(host::node_from_text(op, attributes)),
      watched_(name, host::attributes_in(attributes)) {}

void Runner::run(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
  try {
    ov::TensorVector usable;
    for (const ov::Tensor& input : inputs) usable.push_back(aligned(input));
    execute(outputs, usable);
  } catch (...) {
    mark_as_refused(outputs);
    throw;
  }
  ++calls;
}

void Runner::execute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
  // The CPU plugin calls from its stream's TBB arena, which a plain context follows.
  thread_local Context context;
  std::vector<TensorView> given;
  for (const ov::Tensor& input : inputs) given.push_back(view_of(input));
  const std::string& op = primitives_.node().op();
  if (op == "Nms" || op == "NmsRotated") return suppress(context, outputs, std::move(given));
  execute_as_given(context, outputs, given);
}

void Runner::suppress(Context& context, ov::TensorVector& outputs,
                      std::vector<TensorView> inputs) const {
  auto [limit, least_overlap, least_score] = settings_of(inputs);
  // NmsRotated's threshold is at most 1. Above that nothing is suppressed, as among boxes of no
  // area.
  std::vector<float> no_areas;
  if (least_overlap > 1 && primitives_.node().op() == "NmsRotated") {
    no_areas.resize(inputs[0].shape().elements());
    inputs[0] = {no_areas.data(), {inputs[0].shape(), DataType::f32}};
    least_overlap = 1;
  }
  inputs.resize(2);
  inputs.insert(inputs.end(), {{&limit, {1}}, {&least_overlap, {1}}, {&least_score, {1}}});
  execute_as_given(context, outputs, inputs);
}

void Runner::execute_as_given(Context& context, ov::TensorVector& outputs, Views given) const {
  const Primitive primitive = primitives_.get(given);
  watched_.report(primitives_.node(), given);
  const std::vector<Port>& ports = primitives_.node().outputs();
  if (outputs.size() > primitive.desc().outputs.size())
    throw Error(ErrorKind::invalid_value, "it has more outputs than " + primitives_.node().op());
  bool direct = primitive.desc().outputs.size() == outputs.size();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    direct =
        direct && type_of(outputs[i].get_element_type()) == primitive.desc().outputs.at(i).type;
  if (direct) {
    std::vector<TensorView> views;
    views.reserve(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i)
      views.push_back(resized(outputs[i], primitive.output_desc(i, given).shape));
    primitive.execute(context, given, views);
    return context.trim();
  }
  host::ReusedTensors reused;
  const std::vector<TensorView> found = reused.execute(primitive, context, given);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    copy_into(resized(outputs[i], host::valid_rows(found, i, ports[i].counted_by).shape()),
              found[i]);
}

}  // namespace roikit::openvino
