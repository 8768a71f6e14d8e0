// The node that changes a tensor's layout and precision.
#include "roikit/reorder.hpp"

#include "base/limits.hpp"
#include "layouts/reorder.hpp"
#include "runtime/operator.hpp"
#include "runtime/parallel.hpp"

namespace roikit {

std::unique_ptr<Kernel> make_cuda_reorder();

namespace {

TensorDesc source_of(const PrimitiveDesc& desc) {
  return {desc.input_shapes[0], desc.precision, desc.layout};
}
Format target_of(const PrimitiveDesc& desc) { return {desc.outputs[0].type, desc.out_layout}; }

class ReorderKernel final : public Kernel {
 public:
  /// `planned` serves the descriptor's own map size alone, and may be null.
  ReorderKernel(Isa isa, const PrimitiveDesc& desc, std::unique_ptr<Reorderer> planned = nullptr)
      : any_size_(make_own_reorderer(isa, source_of(desc), target_of(desc))),
        planned_(std::move(planned)),
        planned_pixels_(desc.input_shapes[0][2] * desc.input_shapes[0][3]) {}

  void execute(const Call& call) const override {
    const TensorView &from = call.inputs[0], &to = call.outputs[0];
    const Shape& shape = from.shape();
    if (shape.elements() == 0) return;
    const Reorderer& reorderer =
        planned_ && shape[2] * shape[3] == planned_pixels_ ? *planned_ : *any_size_;
    parallel_ranges(call, reorderer.pieces(shape), static_cast<double>(shape.elements()) / 2,
                    [&](int64_t first, int64_t last) { reorderer.run(from, to, first, last); });
  }

 private:
  std::unique_ptr<Reorderer> any_size_, planned_;
  int64_t planned_pixels_;
};

class Reorder final : public Operator {
 public:
  /// A planar tensor that stays planar may have any shape, and is then no feature map.
  Reorder(DataType type, PortRole role)
      : Operator("Reorder", {{"from", role}}, {{"to", role}}), type_(type) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{sizes.map}};
  }

 private:
  void check(Views given) const override {
    if (inputs()[0].role == PortRole::features) check_feature_map("from", given[0].shape());
  }
  Shape output_shape(std::size_t /*port*/, Views given) const override { return given[0].shape(); }
  bool mixes_layouts() const override { return true; }
  DataType output_type(std::size_t /*port*/, const PrimitiveDesc& /*desc*/) const override {
    return type_;
  }

  std::vector<Implementation> implementations() const override {
    std::vector<Implementation> all =
        cpu_implementations(VectorCode::generated, [](Isa isa, const PrimitiveDesc& desc) {
          return std::make_unique<ReorderKernel>(isa, desc);
        });
    all.insert(
        all.begin(),
        {.name = "onednn",
         .device = Device::cpu,
         .isa = Isa::avx2,
         .make =
             [](const PrimitiveDesc& desc) {
               return std::make_unique<ReorderKernel>(
                   Isa::avx2, desc, make_onednn_reorderer(source_of(desc), target_of(desc)));
             },
         .why_not = [](const PrimitiveDesc& desc,
                       Isa cap) { return why_not_onednn(source_of(desc), target_of(desc), cap); }});
    all.push_back(cuda_implementation(ROIKIT_IF_CUDA(make_cuda_reorder())));
    all.back().layouts.assign(all_layouts.begin(), all_layouts.end());
    if (type_ == DataType::f64)
      std::erase_if(all, [](const Implementation& one) { return !one.takes_f64; });
    return all;
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const auto bytes = static_cast<double>(
        source_of(desc).bytes() + TensorDesc{desc.input_shapes[0], type_, desc.out_layout}.bytes());
    if (desc.device != Device::cpu) return device_cost(desc.device, bytes);
    return bytes / (isa == Isa::ref ? 1e3 : 15e3);
  }

  DataType type_;
};

}  // namespace

Primitive make_reorder(const TensorDesc& from, DataType type, Layout layout,
                       const Options& options) {
  if (!is_real(type)) {
    fail_as(ErrorKind::invalid_type, "Reorder: type is {}; must be f32, bf16, f16 or f64",
            name(type));
  }
  const bool planar = from.layout == Layout::ncsp && layout == Layout::ncsp;
  return std::make_shared<Reorder>(type, planar ? PortRole::values : PortRole::features)
      ->prepare({from},
                {.out_layout = layout, .device = options.device, .max_isa = options.max_isa});
}

Tensor reorder(const TensorView& from, DataType type, Layout layout) {
  const Primitive primitive = make_reorder(from.desc(), type, layout);
  Tensor to(primitive.output_desc(0, {from}));
  Context context;
  primitive.execute(context, {from}, {to});
  return to;
}

}  // namespace roikit
