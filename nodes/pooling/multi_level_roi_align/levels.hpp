// Which level of a pyramid a box is pooled from.
#pragma once

#include "nodes/pooling/problem.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct LevelRule {
  static constexpr int most_levels = 16;

  MultiLevelRoiAlignParams::Rule rule;
  int levels;
  float scales[most_levels];
  float canonical_size, canonical_level;

  /// -1 if its output is zeros.
  ROIKIT_HOST_DEVICE int level_of(const Box& box) const {
    const float height = box.high[axis_y] - box.low[axis_y],
                width = box.high[axis_x] - box.low[axis_x];
    const int level = by_area(width * height);
    return level >= 0 && level < levels && within_limit(height, scales[level]) &&
                   within_limit(width, scales[level])
               ? level
               : -1;
  }

 private:
  // Through f64, since the f32 functions of the CPU and the GPU differ in the last place.
  ROIKIT_HOST_DEVICE static float same_log2(float v) { return static_cast<float>(log2(double{v})); }

  ROIKIT_HOST_DEVICE int by_area(float area) const {
    const bool by_octave = rule == MultiLevelRoiAlignParams::Rule::octave_of_scale;
    if (by_octave && levels == 1) return 0;
    if (by_octave ? !(area >= 0) : !(area > 0)) return -1;
    const float size = sqrtf(area) / canonical_size;
    const float wanted = floorf(by_octave ? canonical_level + same_log2(size) + 1e-6F
                                          : canonical_level + same_log2(size + 1e-6F));
    const float first = by_octave ? -same_log2(scales[0]) : 0,
                last = by_octave ? -same_log2(scales[levels - 1]) : static_cast<float>(levels - 1);
    return static_cast<int>((wanted < first ? first : wanted > last ? last : wanted) - first);
  }
};

/// Writes each box's level and, if `copy` is not null, the box itself.
ROIKIT_HOST_DEVICE inline void assign_level(const LevelRule& rule, const PoolProblem& p,
                                            int64_t row, signed char* levels, void* copy) {
  levels[row] = static_cast<signed char>(rule.level_of(p.box(row)));
  for (int64_t i = 4 * row; i < 4 * row + 4 && copy != nullptr; ++i)
    store_real(copy, p.rois.type, i, p.rois[i]);
}

void assign_levels_on_cuda(const Call& call, const LevelRule& rule, const PoolProblem& problem,
                           signed char* levels, void* copy);

}  // namespace roikit
