// Multi-scale deformable attention. docs/operators/attention.md has its ports and its formulas.
#pragma once

#include "roikit/node.hpp"

namespace roikit {

struct DeformableAttentionParams {
  /// Which values that are not finite give NaN, even at a point that is off its map.
  enum class NanFrom { nothing, weights, weights_and_locations };

  /// With them, `shapes` and `starts` are on the node's device, and `locations` is
  /// `[N, Q, M, L, P, 2]`. Without, `shapes` is on the host, and `locations` is `[N, Q, M, K, 2]`.
  bool has_starts = true;
  /// Whether the output is `[N, Q, M, D]`, and not `[N, Q, M * D]`.
  bool keeps_heads = false;
  /// Without starts: how many of the K points each level has. Empty shares them evenly.
  std::vector<int> points_per_level{};
  /// Without starts: a point takes one pixel, with no interpolation.
  bool discrete = false;
  NanFrom nan_from = NanFrom::nothing;
  /// The gradient node then has only descriptors that give the same bits on every run.
  bool deterministic = false;
};
ROIKIT_API NodePtr make_node(const DeformableAttentionParams& params);

}  // namespace roikit
