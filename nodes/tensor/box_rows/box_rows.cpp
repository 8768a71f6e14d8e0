#include "nodes/tensor/box_rows/box_rows.hpp"

#include "base/fail.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

using P = BoxRowsParams;

// A few thousand rows take a few microseconds, so plain loops serve every CPU.
class CpuBoxRows final : public Kernel {
 public:
  explicit CpuBoxRows(const P& params) : params_(params) {}

  void execute(const Call& call) const override {
    const BoxRows all = BoxRows::of(params_, call);
    with_arithmetic(call.outputs[0].type(), [&]<class Real>(Real /*zero*/) {
      for (int64_t row = 0; row < all.rows; ++row) all.write<Real>(row);
    });
  }

 private:
  P params_;
};

std::vector<Port> inputs_of(const P& p) {
  if (p.by_image) return {{.name = "boxes", .role = PortRole::reals, .takes_image_counts = true}};
  return {{.name = "boxes", .role = PortRole::boxes},
          {.name = "images", .role = PortRole::integers, .takes_whole_count = true}};
}

std::vector<Port> outputs_of(const P& p) {
  const int rows_of = p.by_image ? -1 : 0;
  std::vector<Port> ports{{.name = "rois", .role = PortRole::boxes, .rows_of = rows_of}};
  if (!p.image_first)
    ports.push_back({.name = "batch_indices", .role = PortRole::integers, .rows_of = rows_of});
  return ports;
}

class BoxRowsNode final : public Operator {
 public:
  explicit BoxRowsNode(const P& p) : Operator("BoxRows", inputs_of(p), outputs_of(p)), params_(p) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& /*sizes*/) const override {
    return {};  // only graphs make it
  }

 private:
  void check(Views given) const override {
    const Shape& boxes = given[0].shape();
    if (params_.by_image) {
      if (boxes.rank() != 3 || boxes[2] != 4)
        fail("boxes has shape {}; must be [N, K, 4]", to_string(boxes));
    } else if (boxes.rank() != 2 || boxes[1] < 4 || given[1].shape() != Shape{boxes[0]}) {
      fail(
          "boxes has shape {} and their images {}; must be rows that end with four corners, and "
          "one image for each",
          to_string(boxes), to_string(given[1].shape()));
    }
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const Shape& boxes = given[0].shape();
    const int64_t rows = params_.by_image ? boxes[0] * boxes[1] : boxes[0];
    return port == 0 ? Shape{rows, BoxRows{params_}.out_columns()} : Shape{rows};
  }

  std::vector<Implementation> implementations() const override {
    const P params = params_;
    return {
        cuda_implementation(ROIKIT_IF_CUDA(make_cuda_box_rows(params))),
        {.name = "ref",
         .device = Device::cpu,
         .isa = Isa::ref,
         .make = [params](const PrimitiveDesc&) { return std::make_unique<CpuBoxRows>(params); },
         .takes_f64 = true}};
  }

  double cost(const PrimitiveDesc& desc, Isa /*isa*/) const override {
    constexpr double numbers_a_microsecond = 500;
    const auto numbers = static_cast<double>(desc.input_shapes[0].elements());
    return desc.device == Device::cpu ? 1 + numbers / numbers_a_microsecond
                                      : device_cost(desc.device, sizeof(float) * numbers);
  }

  P params_;
};

}  // namespace

BoxRows BoxRows::of(const BoxRowsParams& params, const Call& call) {
  const TensorView& boxes = call.inputs[0];
  const Shape& shape = boxes.shape();
  return {.params = params,
          .boxes = {boxes.data(), boxes.type()},
          .rows = call.outputs[0].shape()[0],
          .columns = shape[shape.rank() - 1],
          .rows_an_image = params.by_image ? shape[1] : 0,
          .images = params.by_image ? nullptr : call.inputs[1].data(),
          .image_type = call.inputs.back().type(),
          .count = boxes.count(),
          .rois = call.outputs[0].data(),
          .batch_indices = params.image_first ? nullptr : call.outputs[1].data<int64_t>()};
}

NodePtr make_box_rows(const BoxRowsParams& params) { return std::make_shared<BoxRowsNode>(params); }

}  // namespace roikit
