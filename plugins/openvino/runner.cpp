#include "plugins/openvino/runner.hpp"

#include <cmath>
#include <cstring>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/constant.hpp>

#include "plugins/reused_tensors.hpp"
#include "roikit/roikit.hpp"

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

// The dialect has the attributes of OpenVINO's files, but for these.
NodePtr node_for(std::string_view op, ov::Node& node) {
  Attributes attributes = attributes_of(node);
  if (op == "Nms") {
    const auto* sigma = node.get_input_size() < 6
                            ? nullptr
                            : ov::as_type<ov::op::v0::Constant>(node.get_input_node_ptr(5));
    if (node.get_input_size() == 6 &&
        (sigma == nullptr || sigma->cast_vector<float>() != std::vector{0.F}))
      throw Error(ErrorKind::unsupported,
                  "soft_nms_sigma may not be 0; roikit has no soft suppression");
    return make_node(op, Dialect::onnx,
                     {{"center_point_box", *attributes.at("box_encoding").text() == "center"}});
  }
  if (op == "RoiPool") {
    attributes.erase("output_size");
    attributes.erase("output_roi");
  }
  if (op == "DetectionOutput") attributes.erase("num_classes");
  return make_node(op, Dialect::openvino, attributes);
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

TensorView resized(ov::Tensor& tensor, const Shape& shape) {
  const ov::Shape wanted(shape.begin(), shape.end());
  if (tensor.get_shape() != wanted) tensor.set_shape(wanted);
  return view_of(tensor);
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

}  // namespace

Runner::Runner(std::string_view op, ov::Node& node) : op_(op), primitives_(node_for(op, node)) {
  if (op == "Nms")
    by_score_ = attributes_of(node).at("sort_result_descending").numbers()->at(0) != 0;
  const std::size_t taken =
      op == "Nms" ? std::min<std::size_t>(node.get_input_size(), 5) : node.get_input_size();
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

void Runner::run(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
  // The CPU plugin calls from its stream's TBB arena, which a plain context follows.
  thread_local Context context;
  std::vector<TensorView> given;
  for (const ov::Tensor& input : inputs) given.push_back(view_of(input));
  ++calls;
  if (op_ == "Nms") return suppress(context, outputs, std::move(given));

  const Primitive primitive = primitives_.get(given);
  const std::vector<Port>& ports = primitives_.node().outputs();
  bool direct = ports.size() == outputs.size();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    direct =
        direct && type_of(outputs[i].get_element_type()) == primitive.desc().outputs.at(i).type;
  if (direct) {
    std::vector<TensorView> views;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      views.push_back(resized(outputs[i], primitive.output_desc(i, given).shape));
    return primitive.execute(context, given, views);
  }
  plugins::ReusedTensors reused;
  const std::vector<TensorView> found = reused.execute(primitive, context, given);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    copy_into(resized(outputs[i], plugins::valid_shape(ports, found, i)), found[i]);
}

// OpenVINO's NonMaxSuppression is ONNX's, but that an IoU equal to the threshold suppresses, a
// missing score threshold is 0, and it gives scores too, maybe sorted.
void Runner::suppress(Context& context, ov::TensorVector& outputs,
                      std::vector<TensorView> inputs) const {
  const auto setting = [&](std::size_t i) {
    return i < inputs.size() && inputs[i].shape().elements() == 1 ? *in_f32(inputs[i]).data<float>()
                                                                  : 0.F;
  };
  std::int64_t limit = 0;
  if (inputs.size() > 2 && inputs[2].shape().elements() == 1) copy_into({&limit, {1}}, inputs[2]);
  const float least_overlap = setting(3), least_score = setting(4);
  if (least_overlap <= 0) limit = std::min<std::int64_t>(limit, 1);
  const float overlap = std::clamp(std::nextafter(least_overlap, 0.F), 0.F, 1.F);
  inputs.resize(2);
  inputs.insert(inputs.end(), {{&limit, {1}}, {&overlap, {1}}, {&least_score, {1}}});

  plugins::ReusedTensors reused;
  const std::vector<TensorView> found = reused.execute(primitives_.get(inputs), context, inputs);
  const std::int64_t count = *found[1].data<std::int64_t>();
  const std::span rows(found[0].data<std::array<std::int64_t, 3>>(), count);
  const Tensor scores = in_f32(inputs[1]);
  const auto score_of = [&](const std::array<std::int64_t, 3>& row) {
    return scores.data<float>()[(row[0] * scores.shape()[1] + row[1]) * scores.shape()[2] + row[2]];
  };
  if (by_score_) {
    std::stable_sort(rows.begin(), rows.end(),
                     [&](const auto& a, const auto& b) { return score_of(a) > score_of(b); });
  }
  std::vector<float> scored;
  for (const auto& row : rows)
    scored.insert(scored.end(),
                  {static_cast<float>(row[0]), static_cast<float>(row[1]), score_of(row)});
  copy_into(resized(outputs[0], {count, 3}), found[0]);
  copy_into(resized(outputs[1], {count, 3}), {scored.data(), {count, 3}});
  copy_into(resized(outputs[2], {1}), found[1]);
}

}  // namespace roikit::openvino
