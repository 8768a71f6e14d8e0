// RoiDetections in plain loops.
#include "nodes/selection/heads/reference.hpp"

#include "nodes/selection/roi_detections/task.hpp"
#include "roikit/stages.hpp"

namespace roikit::reference {

// A candidate's `first` is its row, and its `second` its class.
template <class Real>
void run(const RoiDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const TensorView &logits = inputs[0], &deltas = inputs[1], &rois = inputs[2], &sizes = inputs[3];
  const int64_t classes = logits.shape()[1], columns = deltas.shape()[1];
  const RoiImages images{.rois = {rois.data(), rois.type()},
                         .counts = RowCounts(inputs.first(3)),
                         .capacity = rois.shape()[0],
                         .images = sizes.shape().elements() / 2};
  refuse_bad_facts(sizes, Fault::image_sizes);
  for (int64_t row = 0; row < images.capacity; ++row) {
    if (const Fault fault = images.fault_of(row); fault.kind != Fault::none) refuse(fault);
  }
  PackedWriter rows(outputs);
  for (int64_t image = 0; image < images.images; ++image) {
    room.resize(0);
    for (int32_t row = 0; row < images.rows(); ++row) {
      if (images.of(row) != image) continue;
      for_softmax<Real>(
          classes, [&](int64_t c) { return at<Real>(logits, row * classes + c); },
          [&](int64_t c, Real score) {
            if (score > static_cast<Real>(p.score_threshold))
              room.push({score, row, static_cast<int32_t>(c)});
          });
    }
    const auto enter = [&](const Candidate<Real>& one) {
      const int64_t row = one.first, column = columns == 4 * classes ? 4 * one.second : columns - 4;
      Box<Real> d = box_at<Real>(deltas, row * columns + column);
      for (int i = 0; i < 4; ++i) d[i] /= static_cast<Real>(p.divisors.at(i));
      const Box<Real> box = moved<Real>(box_at<Real>(rois, 5 * row + 1), d, 0);
      return Entrant<Real>{within_image(box, sizes, image), one.second};
    };
    for (const Candidate<Real>& one :
         survivors(room, least_detection_side, p.iou_threshold, p.most, enter))
      rows.write(image, enter(one).box, one.score, one.second);
    rows.end_image(image);
  }
  rows.end(room.filler);
}

template void run(const RoiDetectionsParams&, Views, Views, Workspace<float>&);
template void run(const RoiDetectionsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
