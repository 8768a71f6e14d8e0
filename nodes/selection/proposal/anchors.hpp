// The anchors that Proposal lays out itself.
#pragma once

#include "nodes/boxes.hpp"
#include "roikit/stages.hpp"

namespace roikit {

/// Those of the first cell go by ratio, and then by scale. This is one of them.
template <class Real>
CornersOf<Real> first_cells_anchor(const ProposalParams& p, std::size_t index) {
  const bool is_tensorflow = p.form == ProposalParams::Form::tensorflow;
  const Real ratio = p.ratios[index / p.scales.size()], scale = p.scales[index % p.scales.size()];
  const auto base = static_cast<Real>(p.base_size);
  const auto rounded = [&](Real side) { return is_tensorflow ? side : std::round(side); };
  const Real width = rounded(std::sqrt(base * base / ratio)), height = rounded(width * ratio);
  const Real extra = is_tensorflow ? 0 : 1, centre = (base - extra) / 2;
  const Real across = (width * scale - extra) / 2, down = (height * scale - extra) / 2;
  const Real shift = is_tensorflow ? base / 2 : 0;
  return {centre - across - shift, centre - down - shift, centre + across - shift,
          centre + down - shift};
}

}  // namespace roikit
