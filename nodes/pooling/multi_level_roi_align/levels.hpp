// Which level of a pyramid a box is pooled from.
#pragma once

#include "nodes/pooling/problem.hpp"
#include "roikit/operators.hpp"

namespace roikit {

struct LevelRule {
  static constexpr int most_levels = 16;

  MultiLevelRoiAlignParams::Rule rule;
  int levels;
  float scales[most_levels];
  float canonical_size, canonical_level;

  /// -1 if its output is zeros.
  template <class Real>
  ROIKIT_HOST_DEVICE int level_of(const BoxOf<Real>& box) const {
    const Real height = box.high[axis_y] - box.low[axis_y],
               width = box.high[axis_x] - box.low[axis_x];
    const int level = by_area(width * height);
    return level >= 0 && level < levels && within_limit(height, Real{scales[level]}) &&
                   within_limit(width, Real{scales[level]})
               ? level
               : -1;
  }

 private:
  // Through f64, since the f32 functions of the CPU and the GPU differ in the last place.
  template <class Real>
  ROIKIT_HOST_DEVICE static Real same_log2(Real v) {
    return static_cast<Real>(log2(double{v}));
  }

  template <class Real>
  ROIKIT_HOST_DEVICE int by_area(Real area) const {
    const bool by_octave = rule == MultiLevelRoiAlignParams::Rule::octave_of_scale;
    if (by_octave && levels == 1) return 0;
    if (by_octave ? !(area >= 0) : !(area > 0)) return -1;
    // The engines add this, so that a box of just the canonical size takes the coarser level.
    constexpr auto nudge = static_cast<Real>(1e-6);
    const Real size = std::sqrt(area) / canonical_size;
    const auto wanted =
        static_cast<float>(std::floor(by_octave ? canonical_level + same_log2(size) + nudge
                                                : canonical_level + same_log2(size + nudge)));
    const float first = by_octave ? -same_log2(scales[0]) : 0,
                last = by_octave ? -same_log2(scales[levels - 1]) : static_cast<float>(levels - 1);
    return static_cast<int>(fminf(fmaxf(wanted, first), last) - first);
  }
};

/// Writes each box's level and, if `copy` is not null, its corners.
template <class Real = float>
ROIKIT_HOST_DEVICE void assign_level(const LevelRule& rule, const PoolProblem& p, int64_t row,
                                     signed char* levels, void* copy) {
  levels[row] = static_cast<signed char>(rule.level_of(p.box<Real>(row)));
  if (copy == nullptr) return;
  const std::size_t size = size_of(p.rois.type);
  memcpy(static_cast<char*>(copy) + 4 * row * size,
         static_cast<const char*>(p.rois.data) + ((row + 1) * p.columns - 4) * size, 4 * size);
}

void assign_levels_on_cuda(const Call& call, const LevelRule& rule, const PoolProblem& problem,
                           signed char* levels, void* copy);

}  // namespace roikit
