// Where YoloBox's inputs lie, and how a cell becomes a box.
#pragma once

#include "layouts/strides.hpp"
#include "nodes/boxes.hpp"
#include "roikit/operators.hpp"

namespace roikit {

template <class Real>
struct YoloGridOf {
  static constexpr int most_anchors = 64;

  Reals x;
  Strides strides;
  const void* image_sizes;
  DataType size_type;
  Real *boxes, *scores;
  int64_t images;
  int rows, columns, anchor_count, classes;
  Real anchors[most_anchors][2];
  Real threshold, stride, scale_xy;
  Real iou_factor;  ///< Negative without IoU logits.
  bool clip;

  ROIKIT_HOST_DEVICE int pixels() const { return rows * columns; }
  ROIKIT_HOST_DEVICE int first_channel(int anchor) const {
    return (iou_factor < 0 ? 0 : anchor_count) + anchor * (5 + classes);
  }
  ROIKIT_HOST_DEVICE Real logit(int64_t image, int channel, int pixel) const {
    return x.as<Real>(strides.at(image, channel, pixel));
  }
  ROIKIT_HOST_DEVICE Real image_size(int64_t image, int axis) const {
    return static_cast<Real>(load_integer(image_sizes, size_type, 2 * image + axis));
  }

  /// `objectness` is after its sigmoid.
  ROIKIT_HOST_DEVICE Real confidence(int64_t image, int anchor, int pixel, Real objectness) const {
    if (iou_factor < 0) return objectness;
    return static_cast<Real>(
        pow(double{objectness}, 1.0 - iou_factor) *
        pow(double{same_sigmoid(logit(image, anchor, pixel))}, double{iou_factor}));
  }

  /// The two ends on one axis, from the offset after its sigmoid and the size after its exp.
  struct Axis {
    Real scale_xy, cell, size_unit, least, most;

    ROIKIT_HOST_DEVICE void ends(Real place, Real offset, Real size, Real& low, Real& high) const {
      const Real centre = (place + offset * scale_xy - (scale_xy - 1) / 2) * cell,
                 half = size * size_unit / 2;
      low = centre - half;
      high = centre + half;
      // Clipping is one-sided, and NaN becomes the bound. Without it the bounds are NaN.
      low = least == 0 ? greater(low, least) : low;
      high = least == 0 ? lesser(high, most) : high;
    }
  };
  ROIKIT_HOST_DEVICE Axis axis(int64_t image, int anchor, bool is_x) const {
    const Real size = image_size(image, is_x ? 1 : 0),
               cells = static_cast<Real>(is_x ? columns : rows);
    return {.scale_xy = scale_xy,
            .cell = size / cells,
            .size_unit = anchors[anchor][is_x ? 0 : 1] * size / (stride * cells),
            .least = clip ? 0 : NAN,
            .most = size - 1};
  }

  /// Writes a cell's box plainly. Returns whether it passed, and its confidence.
  ROIKIT_HOST_DEVICE bool decode(int64_t image, int anchor, int pixel, Real& conf) const {
    const int first = first_channel(anchor), row = pixel / columns;
    const auto field = [&](int k) { return logit(image, first + k, pixel); };
    conf = confidence(image, anchor, pixel, same_sigmoid(field(4)));
    CornersOf<Real> box{};
    if (!(conf < threshold)) {
      axis(image, anchor, true)
          .ends(static_cast<Real>(pixel % columns), same_sigmoid(field(0)), same_exp(field(2)),
                box.x1, box.x2);
      axis(image, anchor, false)
          .ends(static_cast<Real>(row), same_sigmoid(field(1)), same_exp(field(3)), box.y1, box.y2);
    }
    box.write(boxes + 4 * ((image * anchor_count + anchor) * pixels() + pixel));
    return !(conf < threshold);
  }
};
using YoloGrid = YoloGridOf<float>;

template <class Real = float>
YoloGridOf<Real> grid_of(const YoloBoxParams& p, Views inputs, Views outputs) {
  const TensorView& x = inputs[0];
  YoloGridOf<Real> grid{.x = {x.data(), x.type()},
                        .strides = Strides::of(x.desc()),
                        .image_sizes = inputs[1].data(),
                        .size_type = inputs[1].type(),
                        .boxes = outputs[0].data<Real>(),
                        .scores = outputs[1].data<Real>(),
                        .images = x.shape()[0],
                        .rows = static_cast<int>(x.shape()[2]),
                        .columns = static_cast<int>(x.shape()[3]),
                        .anchor_count = static_cast<int>(p.anchors.size()),
                        .classes = p.classes,
                        .threshold = static_cast<Real>(p.threshold),
                        .stride = static_cast<Real>(p.stride),
                        .scale_xy = static_cast<Real>(p.scale_xy),
                        .iou_factor = static_cast<Real>(p.iou_aware ? p.iou_factor : -1),
                        .clip = p.clip};
  for (int i = 0; i < grid.anchor_count; ++i) std::copy_n(p.anchors[i].begin(), 2, grid.anchors[i]);
  return grid;
}

std::unique_ptr<Kernel> make_yolo_box_kernel(Isa isa, const YoloBoxParams& params,
                                             const PrimitiveDesc& desc);
std::unique_ptr<Kernel> make_cuda_yolo_box(const YoloBoxParams& params);

}  // namespace roikit
