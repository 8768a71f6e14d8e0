// Concat joins planar tensors along an axis.
#include "nodes/tensor/concat/concat.hpp"

#include <cstring>

#include "base/limits.hpp"
#include "roikit/operators.hpp"
#include "runtime/attribute_reader.hpp"
#include "runtime/operator.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

class CopyParts final : public Kernel {
 public:
  explicit CopyParts(int axis) : axis_(axis) {}

  void execute(const Call& call) const override {
    for_parts(call, axis_,
              [&](std::byte* to, std::size_t pitch, const std::byte* from, std::size_t width,
                  int64_t rows) {
                const int64_t bytes = rows * static_cast<int64_t>(width), row_bytes = bytes / rows;
                parallel_ranges(
                    call, bytes, static_cast<double>(bytes) / 8, [&](int64_t at, int64_t end) {
                      for (int64_t row = at / row_bytes; at < end; ++row) {
                        const int64_t count = std::min((row + 1) * row_bytes, end) - at;
                        std::memcpy(to + row * pitch + (at - row * row_bytes), from + at, count);
                        at += count;
                      }
                    });
              });
  }

 private:
  int axis_;
};

class Concat final : public Operator {
 public:
  Concat(int axis, const std::string& label)
      : Operator("Concat", {{.name = "parts", .role = PortRole::any, .repeats = true}},
                 {{"y", PortRole::any}}, label),
        axis_(axis) {
    check_range("axis", axis, -Shape::max_rank, Shape::max_rank - 1);
  }

 private:
  int axis_in(const Shape& shape) const { return axis_ < 0 ? axis_ + shape.rank() : axis_; }

  void check(Views parts) const override {
    const Shape& first = parts[0].shape();
    check_range("axis", axis_, -first.rank(), first.rank() - 1);
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const Shape& shape = parts[i].shape();
      bool fits = shape.rank() == first.rank() && parts[i].type() == parts[0].type();
      for (int axis = 0; axis < first.rank(); ++axis)
        fits = fits && (axis == axis_in(first) || shape[axis] == first[axis]);
      if (!fits) {
        fail("parts[{}] is {}; must be like parts[0], {}, but on axis {}", i,
             to_string(parts[i].desc()), to_string(parts[0].desc()), axis_);
      }
    }
  }

  Shape output_shape(std::size_t /*port*/, Views parts) const override {
    const Shape& first = parts[0].shape();
    std::array<int64_t, Shape::max_rank> dims{};
    std::copy(first.begin(), first.end(), dims.begin());
    for (const TensorView& part : parts.subspan(1)) {
      int64_t& size = dims.at(axis_in(first));
      size = std::min(size + part.shape()[axis_in(first)], INT64_MAX / 2);  // which Shape refuses
    }
    return Shape(std::span(dims.data(), first.rank()));
  }

  std::vector<Implementation> implementations() const override {
    const int axis = axis_;
    return {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_concat(axis))),
            {"ref", Device::cpu, Isa::ref,
             [axis](const PrimitiveDesc&) { return std::make_unique<CopyParts>(axis); }}};
  }

  double cost(const PrimitiveDesc& desc, Isa /*isa*/) const override {
    double bytes = 0;
    for (const Shape& shape : desc.input_shapes)
      bytes += static_cast<double>(2 * shape.elements() * size_of(desc.inputs[0].type));
    return desc.device == Device::cpu ? 1 + bytes / 15e3 : device_cost(desc.device, bytes);
  }

  int axis_;
};

}  // namespace

NodePtr make_node(const ConcatParams& params) {
  return entry_point("Concat", [&] { return std::make_shared<Concat>(params.axis, ""); });
}

OperatorEntry concat_entry() {
  return {"Concat",
          {Dialect::onnx, Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            const AttributeReader read(attributes, {"axis"});
            return std::make_shared<Concat>(
                read.integer("axis", -Shape::max_rank, Shape::max_rank - 1), label);
          }};
}

}  // namespace roikit
