// SoftNms's rule, for the CPU, the GPU and the reference: what a kept box does to another's score.
#pragma once

#include "nodes/boxes.hpp"
#include "roikit/heads.hpp"

namespace roikit {

template <class Real>
struct DecayOf {
  using Kind = SoftNmsParams::Decay;
  using Form = SoftNmsParams::Form;

  Form form;
  Kind kind;
  bool centres;
  Real extra;      ///< 1 if the far edges are inclusive.
  Real least_iou;  ///< From which on a score decays, unless that is gaussian.
  Real sigma;
  Real least_score;  ///< Of a live box.
  bool removes;      ///< A score that decays is no longer live, whatever `least_score` is.

  /// It refuses OpenVINO's settings if they are bad.
  static DecayOf of(const SoftNmsParams& params, Views inputs);

  ROIKIT_HOST_DEVICE CornersOf<Real> corners(const Reals& boxes, int64_t index) const {
    const auto c = CornersOf<Real>::at(boxes, 4 * index);
    if (form == Form::opencv) return {c.x1, c.y1, c.x1 + c.x2, c.y1 + c.y2};
    return form == Form::mmcv ? c : centres ? c.from_centre() : c.sorted();
  }

  ROIKIT_HOST_DEVICE Real area_of(const CornersOf<Real>& c) const {
    return (c.x2 - c.x1 + extra) * (c.y2 - c.y1 + extra);
  }

  /// This and the next have no branch, so that a loop around them becomes vector code.
  ROIKIT_HOST_DEVICE Real iou(const CornersOf<Real>& a, const CornersOf<Real>& b) const {
    const Real across = greater(lesser(a.x2, b.x2) - greater(a.x1, b.x1) + extra, 0);
    const Real down = greater(lesser(a.y2, b.y2) - greater(a.y1, b.y1) + extra, 0);
    const Real both = across * down, areas = area_of(a) + area_of(b);
    // A NaN becomes 0. OpenCV takes two empty boxes for one.
    const Real iou = greater(both / (areas - both), 0), of_empty = form == Form::opencv ? 1 : 0;
    return areas <= 0 ? of_empty : iou;
  }

  /// NaN if it is no longer live.
  ROIKIT_HOST_DEVICE Real decayed(Real score, Real iou) const {
    const Real exponent = -(iou * iou) / sigma;
    Real smooth = 0;
    if constexpr (std::is_same_v<Real, float>) {
      smooth = exp_of_gap(exponent);
    } else {
      smooth = exp(exponent);
    }
    const Real rest = 1 - iou, cut = removes ? NAN : 0;
    const Real past_threshold = kind == Kind::linear ? rest : cut;
    const Real stepped = iou >= least_iou ? past_threshold : 1;
    const Real result = score * (kind == Kind::gaussian ? smooth : stepped);
    return result >= least_score ? result : NAN;
  }

  /// Whether a kept box can change the score of one that it does not touch.
  ROIKIT_HOST_DEVICE bool reaches_all(const CornersOf<Real>& kept) const {
    return (kind == Kind::to_zero && least_iou <= 0) ||
           (form == Form::opencv && !(area_of(kept) > 0));
  }
};
using Decay = DecayOf<float>;

}  // namespace roikit
