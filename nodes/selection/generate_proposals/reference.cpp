// GenerateProposals in plain loops.
#include "nodes/selection/packed_reference.hpp"
#include "nodes/selection/workspace.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {
namespace {

// A candidate's `second` is `pixel * anchors + anchor`.
template <class Real>
Box<Real> proposal(const GenerateProposalsParams& p, Views inputs, int64_t image, int64_t index) {
  const Shape& s = inputs[3].shape();
  const int64_t pixels = s[2] * s[3], pixel = index / s[1], anchor = index % s[1];
  const Real extra = p.inclusive ? 1 : 0;
  const Box<Real> deltas =
      box_at<Real>(inputs[2], (image * s[1] + anchor) * 4 * pixels + pixel, pixels);
  const int64_t info = image * inputs[0].shape()[1];
  return clipped<Real>(moved(box_at<Real>(inputs[1], 4 * index), deltas, extra),
                       at<Real>(inputs[0], info + 1) - extra, at<Real>(inputs[0], info) - extra, 0);
}

}  // namespace

template <class Real>
void run(const GenerateProposalsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const Shape& s = inputs[3].shape();
  const int64_t pixels = s[2] * s[3], facts = inputs[0].shape()[1];
  const Real extra = p.inclusive ? 1 : 0;
  PackedWriter rows(outputs);
  for (int64_t image = 0; image < s[0]; ++image) {
    room.resize(0);
    for (int32_t index = 0; index < pixels * s[1]; ++index)
      room.push(
          {at<Real>(inputs[3], (image * s[1] + index % s[1]) * pixels + index / s[1]), 0, index});
    rank(room.from(0));
    const auto box_of = [&](const Candidate<Real>& one) {
      return proposal<Real>(p, inputs, image, one.second);
    };
    const Candidates<Real> best = at_most(room.from(0), p.before);
    const auto end = std::remove_if(best.begin(), best.end(), [&](const Candidate<Real>& one) {
      const Box<Real> box = box_of(one);
      return box[2] - box[0] + extra <
                 static_cast<Real>(p.min_size) * at<Real>(inputs[0], (image + 1) * facts - 1) ||
             box[3] - box[1] + extra <
                 static_cast<Real>(p.min_size) * at<Real>(inputs[0], image * facts + 2);
    });
    const Candidates<Real> kept = room.suppress(
        {best.begin(), end}, p.after,
        [&](const Candidate<Real>& one) { return Entrant<Real>{box_of(one)}; },
        [&](const Box<Real>& a, const Box<Real>& b) {
          return iou(a, b, extra) > static_cast<Real>(p.iou_threshold);
        });
    for (const Candidate<Real>& one : kept) rows.write(image, box_of(one), one.score);
    rows.end_image(image);
  }
  rows.end(room.filler);
}

template void run(const GenerateProposalsParams&, Views, Views, Workspace<float>&);
template void run(const GenerateProposalsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
