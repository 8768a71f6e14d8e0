// Nms in plain loops.
#include "nodes/selection/class_list_reference.hpp"
#include "nodes/selection/workspace.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {

template <class Real>
void run(const NmsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const auto read = [&](int64_t index) {
    const Box<Real> box = box_at<Real>(inputs[0], 4 * index);
    if (p.encoding == NmsParams::Encoding::centre) return from_centre(box);
    return p.encoding == NmsParams::Encoding::any_corners ? with_sorted_corners(box) : box;
  };
  if (p.per_class) {
    return suppress_each_class(
        inputs, outputs, room, {.by_score = p.by_score, .reaching = p.with_scores},
        [&](int64_t index) { return Entrant<Real>{read(index)}; },
        [](const Box<Real>& a, const Box<Real>& b) { return iou(a, b); });
  }
  const int64_t valid = RowCounts(inputs).rows(0, inputs[1].shape()[0]);
  for (int32_t box = 0; box < valid; ++box) room.push({at<Real>(inputs[1], box), 0, box});
  rank(room.from(0));
  const auto enter = [&](const Candidate<Real>& one) {
    if (inputs.size() < 3) return Entrant<Real>{read(one.second)};
    return Entrant<Real>{read(one.second),
                         load_integer(inputs[2].data(), inputs[2].type(), one.second)};
  };
  const auto overlaps = [&](const Box<Real>& a, const Box<Real>& b) {
    return iou(a, b) > p.iou_threshold;
  };
  int64_t rows = 0;
  for (const Candidate<Real>& one : room.suppress(room.from(0), INT64_MAX, enter, overlaps))
    put_integer(outputs[0], rows++, one.second);
  if (room.filler == Filler::written) fill_from(outputs[0], rows);
  put_integer(outputs[1], 0, rows);
}

template void run(const NmsParams&, Views, Views, Workspace<float>&);
template void run(const NmsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
