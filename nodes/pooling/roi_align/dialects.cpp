// Each engine's RoiAlign attributes, translated to RoiAlignParams.
#include "base/limits.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {
namespace {

using Alignment = RoiAlignParams::Alignment;
using Mode = RoiAlignParams::Mode;

// TensorRT keeps ONNX's names, but numbers the modes.
RoiAlignParams from_onnx(const Attributes& attributes, bool tensorrt) {
  constexpr std::string_view transform = "coordinate_transformation_mode";
  const AttributeReader read(attributes, {"output_height", "output_width", "spatial_scale",
                                          "sampling_ratio", "mode", transform});
  RoiAlignParams p{.out_h = read.integer("output_height", 1, max_bins, 1),
                   .out_w = read.integer("output_width", 1, max_bins, 1),
                   .scale = read.positive("spatial_scale", 1),
                   .sampling_ratio = read.integer("sampling_ratio", 0, max_samples, 0),
                   .divide_first = tensorrt};
  if (tensorrt) {
    p.mode = read.choice<Mode>("mode", {{"0", Mode::max_corner}, {"1", Mode::average}}, "1");
    p.alignment = read.choice<Alignment>(transform,
                                         {{"0", Alignment::plain}, {"1", Alignment::shifted}}, "1");
  } else {
    p.mode = read.choice<Mode>("mode", {{"avg", Mode::average}, {"max", Mode::max_corner}}, "avg");
    p.alignment = read.choice<Alignment>(
        transform, {{"half_pixel", Alignment::shifted}, {"output_half_pixel", Alignment::plain}},
        "half_pixel");
  }
  return p;
}

RoiAlignParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(attributes, {"pooled_h", "pooled_w", "spatial_scale", "sampling_ratio",
                                          "mode", "aligned_mode"});
  return {.out_h = read.integer("pooled_h", 1, max_bins),
          .out_w = read.integer("pooled_w", 1, max_bins),
          .scale = read.positive("spatial_scale"),
          .sampling_ratio = read.integer("sampling_ratio", 0, max_samples),
          .alignment = read.choice<Alignment>("aligned_mode",
                                              {{"asymmetric", Alignment::plain},
                                               {"half_pixel_for_nn", Alignment::shifted},
                                               {"half_pixel", Alignment::centred}},
                                              "asymmetric"),
          .mode = read.choice<Mode>("mode", {{"avg", Mode::average}, {"max", Mode::max_sample}}),
          .divide_first = true,
          .bad_index = BadIndex::minus_one_ends_list};
}

RoiAlignParams from_torchvision(const Attributes& attributes) {
  const AttributeReader read(attributes,
                             {"output_size", "spatial_scale", "sampling_ratio", "aligned"});
  const auto [out_h, out_w] = read.size_pair("output_size", max_bins);
  return {.out_h = out_h,
          .out_w = out_w,
          .scale = read.positive("spatial_scale", 1),
          .sampling_ratio = std::max(read.integer("sampling_ratio", INT32_MIN, max_samples, -1), 0),
          .alignment = read.flag("aligned", false) ? Alignment::shifted : Alignment::plain,
          .boxes = BoxFormat::index_first};
}

}  // namespace

OperatorEntry roi_align_entry() {
  return {"RoiAlign",
          {Dialect::onnx, Dialect::openvino, Dialect::torchvision, Dialect::tensorrt},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) {
            if (dialect == Dialect::openvino)
              return make_roi_align(from_openvino(attributes), label);
            if (dialect == Dialect::torchvision)
              return make_roi_align(from_torchvision(attributes), label);
            return make_roi_align(from_onnx(attributes, dialect == Dialect::tensorrt), label);
          }};
}

}  // namespace roikit
