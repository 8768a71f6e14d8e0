// Where YoloBox's inputs lie, and how a cell becomes a box.
#pragma once

#include "layouts/strides.hpp"
#include "nodes/boxes.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct YoloGrid {
  static constexpr int most_anchors = 64;

  Reals x;
  Strides strides;
  const void* image_sizes;
  DataType size_type;
  float *boxes, *scores;
  int64_t images;
  int rows, columns, anchor_count, classes;
  float anchors[most_anchors][2];
  float threshold, stride, scale_xy;
  float iou_factor;  ///< Negative without IoU logits.
  bool clip;

  ROIKIT_HOST_DEVICE int pixels() const { return rows * columns; }
  ROIKIT_HOST_DEVICE int first_channel(int anchor) const {
    return (iou_factor < 0 ? 0 : anchor_count) + anchor * (5 + classes);
  }
  ROIKIT_HOST_DEVICE float logit(int64_t image, int channel, int pixel) const {
    return x[strides.at(image, channel, pixel)];
  }
  ROIKIT_HOST_DEVICE float image_size(int64_t image, int axis) const {
    return static_cast<float>(load_integer(image_sizes, size_type, 2 * image + axis));
  }

  /// `objectness` is after its sigmoid.
  ROIKIT_HOST_DEVICE float confidence(int64_t image, int anchor, int pixel,
                                      float objectness) const {
    if (iou_factor < 0) return objectness;
    return static_cast<float>(
        pow(double{objectness}, 1.0 - iou_factor) *
        pow(double{same_sigmoid(logit(image, anchor, pixel))}, double{iou_factor}));
  }

  /// The two ends on one axis, from the offset after its sigmoid and the size after its exp.
  struct Axis {
    float scale_xy, cell, size_unit, least, most;

    ROIKIT_HOST_DEVICE void ends(float place, float offset, float size, float& low,
                                 float& high) const {
      const float centre = (place + offset * scale_xy - (scale_xy - 1) / 2) * cell,
                  half = size * size_unit / 2;
      low = centre - half;
      high = centre + half;
      // Clipping is one-sided, and NaN becomes the bound. Without it the bounds are NaN.
      low = least == 0 ? greater(low, least) : low;
      high = least == 0 ? lesser(high, most) : high;
    }
  };
  ROIKIT_HOST_DEVICE Axis axis(int64_t image, int anchor, bool is_x) const {
    const float size = image_size(image, is_x ? 1 : 0),
                cells = static_cast<float>(is_x ? columns : rows);
    return {scale_xy, size / cells, anchors[anchor][is_x ? 0 : 1] * size / (stride * cells),
            clip ? 0 : NAN, size - 1};
  }

  /// Writes a cell's box plainly. Returns whether it passed, and its confidence.
  ROIKIT_HOST_DEVICE bool decode(int64_t image, int anchor, int pixel, float& conf) const {
    const int first = first_channel(anchor), row = pixel / columns;
    const auto field = [&](int k) { return logit(image, first + k, pixel); };
    conf = confidence(image, anchor, pixel, same_sigmoid(field(4)));
    Corners box{};
    if (!(conf < threshold)) {
      axis(image, anchor, true)
          .ends(static_cast<float>(pixel % columns), same_sigmoid(field(0)), same_exp(field(2)),
                box.x1, box.x2);
      axis(image, anchor, false)
          .ends(static_cast<float>(row), same_sigmoid(field(1)), same_exp(field(3)), box.y1,
                box.y2);
    }
    box.write(boxes + 4 * ((image * anchor_count + anchor) * pixels() + pixel));
    return !(conf < threshold);
  }
};

YoloGrid grid_of(const YoloBoxParams& params, Views inputs, Views outputs);
std::unique_ptr<Kernel> make_yolo_box_kernel(Isa isa, const YoloBoxParams& params,
                                             const PrimitiveDesc& desc);
std::unique_ptr<Kernel> make_cuda_yolo_box(const YoloBoxParams& params);

}  // namespace roikit
