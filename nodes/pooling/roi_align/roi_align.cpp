#include "nodes/pooling/roi_align/roi_align.hpp"

#include "base/limits.hpp"

namespace roikit {

RoiAlignGeometry geometry_of(const RoiAlignParams& p) {
  check_pooling(p.out_h, p.out_w, p.scale);
  check_range("sampling_ratio", p.sampling_ratio, 0, max_samples);
  check_enum("alignment", p.alignment, RoiAlignParams::Alignment::centred);
  check_enum("mode", p.mode, RoiAlignParams::Mode::max_sample);
  constexpr std::array by_mode{jit::Reduce::sum, jit::Reduce::weighted_max,
                               jit::Reduce::sample_max};
  using Alignment = RoiAlignParams::Alignment;
  const bool plain = p.alignment == Alignment::plain;
  const AlignRule rule{p.alignment == Alignment::centred ? 0.5F : 0,
                       p.scale,
                       plain ? 0 : -0.5F,
                       plain ? 1 : 0,
                       p.sampling_ratio,
                       p.divide_first ? 1 : 0};
  return {{{p.out_h, p.out_w}, by_mode.at(static_cast<std::size_t>(p.mode))}, p.scale, rule};
}

NodePtr make_roi_align(const RoiAlignParams& params, const std::string& label) {
  const RoiAlignGeometry geometry = geometry_of(params);
  PoolDefinition definition =
      define_pool("RoiAlign", label, {geometry.shape, params.boxes, params.bad_index}, geometry);
  constexpr std::string_view source =
#include "embedded/nodes/pooling/roi_align/samples.h"

#include "embedded/nodes/pooling/roi_align/pool_bin.cl"
      ;
  add_opencl(definition, source, geometry.rule);
  return make_pool_node(std::move(definition));
}

NodePtr make_node(const RoiAlignParams& params) {
  return entry_point("RoiAlign", [&] { return make_roi_align(params, {}); });
}

}  // namespace roikit
