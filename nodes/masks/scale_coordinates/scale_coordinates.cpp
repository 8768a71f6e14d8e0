// ScaleCoordinates: its CPU kernel, its node and its schema.
#include "jit/x86/compiled.hpp"
#include "nodes/masks/node.hpp"
#include "nodes/masks/scale_coordinates/job.hpp"

namespace roikit {
namespace masks {
namespace {

using P = ScaleCoordinatesParams;

// A call has a few thousand numbers, so it stays on one thread.
class OnCpu final : public Kernel {
 public:
  OnCpu(const P& params, Isa isa) : params_(params), isa_(isa) {}

  void check_values(Views inputs) const override { coordinates_job(params_, inputs); }

  void execute(const Call& call) const override {
    const CoordinatesJob job = coordinates_job(params_, call.inputs);
    if (isa_ != Isa::ref)
      return run_as(isa_, [&](auto /*width*/) { by_columns(job, call.outputs[0].data<float>()); });
    with_arithmetic(call.outputs[0].type(), [&](auto zero) {
      using Real = decltype(zero);
      for (int64_t i = 0; i < job.rows.all * job.columns; ++i)
        call.outputs[0].data<Real>()[i] = job.result<Real>(i);
    });
  }

 private:
  // A column has one rule for all its rows.
  static void by_columns(const CoordinatesJob job, float* out) {
    const int64_t each = job.rows.of_an_image, columns = job.columns;
    for (int64_t first = 0; first < job.rows.all; first += each) {
      const int64_t end = first + job.rows.counts.rows(first / each, each);
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t i = first * columns + column; i < end * columns; i += columns)
          out[i] = job.scaled(job.given[i], column);
      }
      std::fill(out + end * columns, out + (first + each) * columns, 0.F);
    }
  }

  P params_;
  Isa isa_;
};

class ScaleCoordinates final : public MaskOperator {
 public:
  ScaleCoordinates(const P& p, const std::string& label)
      : MaskOperator("ScaleCoordinates",
                     {{.name = "coordinates",
                       .role = PortRole::reals,
                       .takes_whole_count = true,
                       .takes_image_counts = true},
                      {"input_size", PortRole::sizes},
                      {"image_size", PortRole::sizes}},
                     {{.name = "scaled", .role = PortRole::reals, .rows_of = 0}}, label),
        params_(p) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    return {{.shape = {sizes.boxes, numbers()},
             .holds = ExampleInput::Holds::reals,
             .numbers = {90, 200, 410}},
            example_size(640, 640),
            example_size(720, 1280)};
  }

 private:
  // Of a box, or of a point.
  int numbers() const {
    return params_.row == P::Row::points ? 2 : params_.row == P::Row::points_with_score ? 3 : 4;
  }

  void check(Views given) const override {
    const Shape& shape = given[0].shape();
    const int64_t columns = shape.rank() == 2 || shape.rank() == 3 ? shape[shape.rank() - 1] : 0;
    if (columns == 0 || (numbers() == 4 ? columns != 4 : columns % numbers() != 0)) {
      fail("coordinates has shape {}; must be [R, D] or [N, R, D], where D is {}{}",
           to_string(shape), numbers() == 4 ? "" : "a multiple of ", numbers());
    }
    check_count("coordinates", given[0], shape.rank() == 3);
    for (const std::size_t i : {1, 2}) check_size_shape(input(i).name, given[i]);
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override { return given[0].shape(); }

  std::unique_ptr<Kernel> cpu_kernel(Isa isa) const override {
    return std::make_unique<OnCpu>(params_, isa);
  }
  Make cuda_kernel() const override {
    [[maybe_unused]] const P params = params_;
    [[maybe_unused]] const std::string own_label = label();
    return ROIKIT_IF_CUDA(make_cuda_coordinates(params, own_label));
  }
  double bytes_moved(std::span<const Shape> given) const override {
    return 2 * sizeof(float) * static_cast<double>(given[0].elements());
  }

  P params_;
};

NodePtr make(const P& p, const std::string& label) {
  check_fields(p, Field<P>{"row", &P::row, rule::up_to(P::Row::points_with_score)});
  return std::make_shared<ScaleCoordinates>(p, label);
}

}  // namespace

CoordinatesJob coordinates_job(const P& params, Views inputs) {
  const Shape& shape = inputs[0].shape();
  const int64_t columns = shape[shape.rank() - 1];
  const Size picture = size_in("image_size", inputs[2]);
  const Size input = size_in("input_size", inputs[1]);
  return {.row = params.row,
          .is_stretched = params.is_stretched,
          .rows = {shape.elements() / columns, shape[shape.rank() - 2], RowCounts(inputs)},
          .columns = columns,
          .picture = picture,
          .content = params.is_stretched ? Window::all_of(input) : fitted_into(input, picture),
          .given = {inputs[0].data(), inputs[0].type()}};
}

}  // namespace masks

NodePtr make_node(const ScaleCoordinatesParams& params) {
  return entry_point("ScaleCoordinates", [&] { return masks::make(params, "ScaleCoordinates"); });
}

[[gnu::cold]] OperatorSchema scale_coordinates_schema() {
  using P = ScaleCoordinatesParams;
  const Field<P> row = choice(&P::row, {{"xyxy", P::Row::corners},
                                        {"xywh", P::Row::centre_and_size},
                                        {"xy", P::Row::points},
                                        {"xyv", P::Row::points_with_score}});
  const DialectOf<P> ultralytics{.dialect = Dialect::ultralytics,
                                 .operator_names = {"scale_boxes"},
                                 .attributes = {{"format", row, {.fallback = "xyxy"}}},
                                 .make = masks::make};
  const DialectOf<P> torchvision{.dialect = Dialect::torchvision,
                                 .operator_names = {"resize_boxes"},
                                 .fixed = {.is_stretched = true},
                                 .attributes = {{"format", row, {.fallback = "xyxy"}}},
                                 .make = masks::make};
  return {.name = "ScaleCoordinates",
          .dialects = {ultralytics, torchvision},
          .example = {Dialect::ultralytics, {.boxes = 300}}};
}

}  // namespace roikit
