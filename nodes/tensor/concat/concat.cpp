// Concat joins planar tensors along an axis.
#include "nodes/tensor/concat/concat.hpp"

#include <cstring>

#include "base/limits.hpp"
#include "nodes/tensor/concat/counted.hpp"
#include "roikit/operators.hpp"
#include "runtime/operator.hpp"
#include "runtime/parallel.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

struct OnCpu {
  static constexpr int64_t piece = 64 << 10;  // long enough to make the loop around memcpy nothing
  const Call& call;
  int axis;

  void copy_parts() const {
    for_parts(call, axis,
              [&](std::byte* to, std::size_t pitch, const std::byte* from, std::size_t width,
                  int64_t rows) {
                const auto row_bytes = static_cast<int64_t>(width);
                parallel_ranges(call, rows * row_bytes, static_cast<double>(rows * row_bytes) / 8,
                                [&](int64_t at, int64_t end) {
                                  for (int64_t row = at / row_bytes; at < end; ++row) {
                                    const int64_t count = std::min((row + 1) * row_bytes, end) - at;
                                    std::memcpy(to + row * pitch + (at - row * row_bytes),
                                                from + at, count);
                                    at += count;
                                  }
                                });
              });
  }

  template <class Step>
  void run(const Step& step) const {
    for (int64_t item = 0; item < step.items(); ++item) step(item);
  }
};

class Join final : public Kernel {
 public:
  explicit Join(int axis) : axis_(axis) {}

  std::size_t scratch_bytes(Views parts, int /*threads*/) const override {
    return counted_concat::scratch_bytes(parts);
  }

  void execute(const Call& call) const override {
    const int axis = axis_in(call.outputs[0].shape(), axis_);
    counted_concat::concat(call, axis, OnCpu{call, axis});
  }

 private:
  int axis_;
};

class Concat final : public Operator {
 public:
  Concat(int axis, const std::string& label)
      : Operator("Concat",
                 {{.name = "parts",
                   .role = PortRole::any,
                   .repeats = true,
                   .takes_whole_count = true,
                   .takes_image_counts = true}},
                 {{.name = "y", .role = PortRole::any, .counted_by = 1},
                  {.name = "count", .role = PortRole::integers, .optional = true}},
                 label),
        axis_(axis) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{sizes.map}, {sizes.map}};
  }

 private:
  int axis_in(const Shape& shape) const { return roikit::axis_in(shape, axis_); }

  void check(Views parts) const override {
    const Shape& first = parts[0].shape();
    check_range("axis", axis_, -first.rank(), first.rank() - 1);
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const Shape& shape = parts[i].shape();
      bool fits = shape.rank() == first.rank() && parts[i].type() == parts[0].type();
      for (int axis = 0; axis < first.rank(); ++axis)
        fits = fits && (axis == axis_in(first) || shape[axis] == first[axis]);
      const Count::Kind count = parts[i].count().kind;
      if (count != Count::Kind::none && count != counted_concat::kind_among(parts))
        fail(
            "parts[{}] has another kind of count than an earlier part; all must count the whole, "
            "or all by image",
            i);
      if (!fits) {
        fail("parts[{}] is {}; must be like parts[0], {}, but on axis {}", i,
             to_string(parts[i].desc()), to_string(parts[0].desc()), axis_);
      }
    }
  }

  Shape output_shape(std::size_t port, Views parts) const override {
    const Shape& first = parts[0].shape();
    std::array<int64_t, Shape::max_rank> dims{};
    std::copy(first.begin(), first.end(), dims.begin());
    for (const TensorView& part : parts.subspan(1)) {
      int64_t& size = dims.at(axis_in(first));
      size = std::min(size + part.shape()[axis_in(first)], INT64_MAX / 2);  // which Shape refuses
    }
    if (port == 0) return Shape(std::span(dims.data(), first.rank()));
    return counted_concat::kind_among(parts) == Count::Kind::per_image ? Shape{dims[0], 1}
                                                                       : Shape{1};
  }

  std::vector<Implementation> implementations() const override {
    const int axis = axis_;
    [[maybe_unused]] const std::string own_label = label();
    return {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_concat(axis, own_label))),
            {.name = "ref",
             .device = Device::cpu,
             .isa = Isa::ref,
             .make = [axis](const PrimitiveDesc&) { return std::make_unique<Join>(axis); }}};
  }

  double cost(const PrimitiveDesc& desc, Isa /*isa*/) const override {
    double bytes = 0;
    for (const Shape& shape : desc.input_shapes)
      bytes += static_cast<double>(2 * shape.elements() * size_of(desc.inputs[0].type));
    return desc.device == Device::cpu ? 1 + bytes / 15e3 : device_cost(desc.device, bytes);
  }

  int axis_;
};

using P = ConcatParams;

Field<P> axis() { return {"axis", &P::axis, rule::whole(-Shape::max_rank, Shape::max_rank - 1)}; }

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, axis());
  return std::make_shared<Concat>(p.axis, label);
}

}  // namespace

NodePtr make_node(const ConcatParams& params) {
  return entry_point("Concat", [&] { return make(params, "Concat"); });
}

[[gnu::cold]] OperatorSchema concat_schema() {
  const auto in = [](Dialect dialect) {
    return DialectOf<P>{
        .dialect = dialect, .attributes = {{"axis", axis(), {.example = 1}}}, .make = make};
  };
  return {.name = "Concat",
          .dialects = {in(Dialect::onnx), in(Dialect::openvino)},
          .example = {Dialect::onnx, {.map = {1, 256, 76, 76}}}};
}

}  // namespace roikit
