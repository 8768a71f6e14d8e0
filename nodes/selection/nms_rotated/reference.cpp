// NmsRotated in plain loops.
#include "nodes/selection/class_list_reference.hpp"
#include "nodes/selection/one_list.hpp"
#include "nodes/selection/rotated_overlap.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {

template <class Real>
void run(const NmsRotatedParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const auto read = [&](int64_t index) {
    Box<Real> box = box_at<Real>(inputs[0], 5 * index);
    box[4] = at<Real>(inputs[0], 5 * index + 4);
    return Entrant<Real>{.box = box, .is_rotated = true};
  };
  // The common area is shared with the fast path, since another way to it would round otherwise.
  const double radians = to_radians(p.in_degrees, p.clockwise);
  const auto overlap = [&](const Box<Real>& a, const Box<Real>& b) {
    const auto reach = [](const Box<Real>& c) { return c[2] + c[3]; };
    if (std::hypot(a[0] - b[0], a[1] - b[1]) > reach(a) + reach(b)) return Real{0};
    return rotated_iou(RotatedOf<Real>::of(a[0], a[1], a[2], a[3], radians * a[4]),
                       RotatedOf<Real>::of(b[0], b[1], b[2], b[3], radians * b[4]));
  };
  if (!p.per_class) {
    return suppress_one_list(
        inputs, outputs, room, read,
        [&](const Box<Real>& a, const Box<Real>& b) { return overlap(a, b) > p.iou_threshold; });
  }
  suppress_each_class(inputs, outputs, room, {.by_score = p.by_score, .reaching = false}, read,
                      overlap);
}

template void run(const NmsRotatedParams&, Views, Views, Workspace<float>&);
template void run(const NmsRotatedParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
