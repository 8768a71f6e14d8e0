// SoftNms in plain loops. A candidate's `first` is its list, and its `second` its box.
#include "nodes/selection/class_list_reference.hpp"
#include "nodes/selection/one_list.hpp"
#include "nodes/selection/soft_nms/decay.hpp"

namespace roikit::reference {
namespace {

// Moves those that it keeps to the front, with their decayed scores, and returns their number.
template <class Real>
int64_t keep_softly(const DecayOf<Real>& decay, const TensorView& boxes, int64_t first_box,
                    Candidates<Real> live, int64_t most) {
  const auto box_of = [&](const Candidate<Real>& one) {
    return decay.corners(reals_of(boxes), first_box + one.second);
  };
  int64_t count = 0;
  for (; count < most && !live.empty(); ++count) {
    std::swap(live[0], *std::ranges::min_element(live, [](const auto& a, const auto& b) {
                return a.score > b.score || (a.score == b.score && a.second < b.second);
              }));
    const CornersOf<Real> kept = box_of(live[0]);
    live = live.subspan(1);
    for (Candidate<Real>& one : live)
      one.score = one.score >= decay.least_score
                      ? decay.decayed(one.score, decay.iou(kept, box_of(one)))
                      : NAN;
    live = {live.begin(), std::remove_if(live.begin(), live.end(),
                                         [](const auto& one) { return std::isnan(one.score); })};
  }
  return count;
}

}  // namespace

template <class Real>
void run(const SoftNmsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const auto decay = DecayOf<Real>::of(p, inputs);
  const auto walk = [&](int32_t list, int64_t image, int64_t boxes, int64_t valid, int64_t most) {
    const int64_t start = room.size();
    for (int32_t box = 0; box < valid; ++box) {
      const Real score = at<Real>(inputs[1], list * boxes + box);
      if (p.form == SoftNmsParams::Form::mmcv ? !std::isnan(score) : score >= decay.least_score)
        room.push({score, list, box});
    }
    room.resize(start + keep_softly(decay, inputs[0], image * boxes, room.from(start), most));
  };
  const Shape& s = inputs[1].shape();
  if (p.form != SoftNmsParams::Form::openvino) {
    walk(0, 0, s[0], RowCounts(inputs).rows(0, s[0]), p.most > 0 ? p.most : s[0]);
    return write_one_list(inputs, outputs, room.from(0), room.filler);
  }
  const int64_t most = inputs.size() > 2 ? load_integer(inputs[2].data(), inputs[2].type(), 0) : 0;
  for (int32_t list = 0; list < s[0] * s[1]; ++list)
    walk(list, list / s[1], s[2], rows_in(inputs[0].count(), list / s[1], s[2]), most);
  if (p.by_score) rank(room.from(0));
  write_selected(outputs, s[1], 0, room.from(0));
  end_selected(outputs, room.size(), room.filler);
}

template void run(const SoftNmsParams&, Views, Views, Workspace<float>&);
template void run(const SoftNmsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
