// Nms in plain loops.
#include "nodes/selection/class_list_reference.hpp"
#include "nodes/selection/one_list.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {
namespace {

// A box whose area is not finite overlaps nothing, as with the IoU.
template <class Real>
Real share_of_smaller(const Box<Real>& a, const Box<Real>& b) {
  const Real across = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const Real down = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  const Real first = (a[2] - a[0]) * (a[3] - a[1]), second = (b[2] - b[0]) * (b[3] - b[1]);
  const bool meet = across > 0 && across * down > 0 && std::isfinite(first + second);
  return meet ? across * down / std::min(first, second) : 0;
}

}  // namespace

template <class Real>
void run(const NmsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const auto read = [&](int64_t index) {
    const Box<Real> box = box_at<Real>(inputs[0], 4 * index);
    if (p.encoding == NmsParams::Encoding::centre) return from_centre(box);
    return p.encoding == NmsParams::Encoding::any_corners ? with_sorted_corners(box) : box;
  };
  const auto enter = [&](int64_t index) { return Entrant<Real>{read(index)}; };
  const auto overlap = [&](const Box<Real>& a, const Box<Real>& b) {
    return p.over_smaller ? share_of_smaller(a, b) : iou(a, b);
  };
  if (p.per_class) {
    return suppress_each_class(inputs, outputs, room,
                               {.by_score = p.by_score, .reaching = p.with_scores}, enter, overlap);
  }
  suppress_one_list(inputs, outputs, room, enter, [&](const Box<Real>& a, const Box<Real>& b) {
    return overlap(a, b) > p.iou_threshold;
  });
}

template void run(const NmsParams&, Views, Views, Workspace<float>&);
template void run(const NmsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
