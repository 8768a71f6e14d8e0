// RoiAlignRotated: its plans, its reference, its node and its dialects.
#include <numbers>

#include "base/limits.hpp"
#include "nodes/pooling/node.hpp"
#include "nodes/pooling/roi_align_rotated/geometry.hpp"
#include "roikit/heads.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {
namespace {

constexpr int most_bins = 1 << 14, most_samples = 1 << 20;

class RotatedPlanner final : public Planner {
 public:
  explicit RotatedPlanner(const RotatedGeometry& geometry)
      : Planner(geometry.shape, geometry.scale), geometry_(geometry) {}

  int64_t capacity(int axis, const int* pixels) const override {
    if (axis == axis_y) return 2;
    const int64_t bins = shape.bin_count(), ratio = geometry_.sampling_ratio,
                  height = pixels[axis_y] + 24, width = pixels[axis_x] + 24;
    // Adaptive samples are over half a pixel apart, unless a bin has just one on that axis.
    const int64_t inside =
        4 * height * width + 2 * (height + width) * (geometry_.bins[0] + geometry_.bins[1]) + bins;
    return bins + 4 * (ratio > 0 ? bins * ratio * ratio : inside);
  }

  bool varies() const override { return geometry_.sampling_ratio == 0; }

  int64_t x_room(const Box& box) const override {
    // The angle does not count, and its sine would take longer than the rest.
    Box upright = box;
    upright.angle = 0;
    const RotatedFrame frame = geometry_.frame(upright);
    const auto count = [&](int axis) {
      return static_cast<double>(std::max(geometry_.samples(frame, axis, 0).count, 0));
    };
    return static_cast<int64_t>(
        std::min(shape.bin_count() * (1 + 4 * count(axis_y) * count(axis_x)),
                 static_cast<double>(capacity(axis_x, box.pixels))));
  }

  [[gnu::flatten]] Streams plan(const PoolProblem& problem, int64_t row, int /*of_class*/,
                                jit::Tap* start) const override {
    start[0] = {1, 0};
    start[1] = {0, 1};
    jit::Tap* out = start + 2;
    const Box box = problem.box(row);
    const RotatedGeometry geometry = geometry_;
    const RotatedFrame frame = geometry.frame(box);
    const jit::Tap* const end = out + x_room(box);
    for (int bin = 0; bin < shape.bin_count(); ++bin) {
      jit::Tap* header = out++;
      geometry.for_samples(frame, bin, [&](const AxisSample& y, const AxisSample& x, float share) {
        if (end - out < 3 + shape.bin_count() - bin)
          fail("internal error: the taps of box {} outgrew their bound", box.row);
        for_corners(y, x, share, frame.pixels[axis_x], [&](int pixel, float weight) {
          *out++ = {pixel, weight};
        });
      });
      *header = {static_cast<int32_t>(out - header - 1), 0};
    }
    return {start, start + 2, out};
  }

 private:
  RotatedGeometry geometry_;
};

NodePtr make(const RoiAlignRotatedParams& p, std::string label) {
  check_pooling(p.out_h, p.out_w, p.scale);
  check_range("sampling_ratio", p.sampling_ratio, 0, max_samples);
  const int bins = p.out_h * p.out_w;
  if (bins > most_bins || int64_t{bins} * p.sampling_ratio * p.sampling_ratio > most_samples) {
    fail(
        "the output is {} by {}, with sampling_ratio {}; the limits are {} bins and {} samples a "
        "box",
        p.out_h, p.out_w, p.sampling_ratio, most_bins, most_samples);
  }
  const RotatedGeometry geometry{
      {{1, bins}},        p.scale,
      {p.out_h, p.out_w}, p.sampling_ratio,
      p.shifted,          (p.degrees ? std::numbers::pi / 180 : 1) * (p.clockwise ? -1 : 1)};
  const PoolSignature signature{
      .shape = geometry.shape,
      .boxes = p.index_first ? BoxFormat::index_first : BoxFormat::separate_indices,
      .bad_index = BadIndex::refuse,
      .rotated_rows = p.out_h};
  const auto reference = [geometry](const OutputElement& e) {
    double sum = 0;
    geometry.for_samples(geometry.frame(e.box), e.bin.at[axis_x],
                         [&](const AxisSample& y, const AxisSample& x, float share) {
                           sum += double{e.plane(e.d).read(y, x)} * share;
                         });
    return static_cast<float>(sum);
  };
  if (label.empty()) label = "RoiAlignRotated";
  return make_pool_node(
      {"RoiAlignRotated",
       label,
       signature,
       std::make_shared<RotatedPlanner>(geometry),
       reference,
       {cuda_implementation(ROIKIT_IF_CUDA(make_cuda_pool(geometry, signature, label)))}});
}

RoiAlignRotatedParams translate(Dialect dialect, const Attributes& attributes) {
  if (dialect == Dialect::openvino) {
    const AttributeReader read(
        attributes, {"pooled_h", "pooled_w", "spatial_scale", "sampling_ratio", "clockwise_mode"});
    return {.out_h = read.integer("pooled_h", 1, max_bins),
            .out_w = read.integer("pooled_w", 1, max_bins),
            .scale = read.positive("spatial_scale"),
            .sampling_ratio = read.integer("sampling_ratio", 0, max_samples),
            .clockwise = read.flag("clockwise_mode", false),
            .index_first = false};
  }
  const bool mmcv = dialect == Dialect::mmcv;
  const AttributeReader read(attributes, {"output_size", "spatial_scale", "sampling_ratio",
                                          mmcv ? "clockwise" : "", mmcv ? "aligned" : ""});
  const auto [out_h, out_w] = read.size_pair("output_size", max_bins);
  return {out_h,
          out_w,
          read.positive("spatial_scale"),
          std::max(read.integer("sampling_ratio", INT32_MIN, max_samples,
                                mmcv ? std::optional(0) : std::nullopt),
                   0),
          read.flag("aligned", true),
          read.flag("clockwise", false),
          !mmcv};
}

}  // namespace

NodePtr make_node(const RoiAlignRotatedParams& params) {
  return entry_point("RoiAlignRotated", [&] { return make(params, {}); });
}

OperatorEntry roi_align_rotated_entry() {
  return {"RoiAlignRotated",
          {Dialect::openvino, Dialect::mmcv, Dialect::detectron2},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) {
            return make(translate(dialect, attributes), label);
          }};
}

}  // namespace roikit
