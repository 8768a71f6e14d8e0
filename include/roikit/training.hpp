// Gradient nodes, and the matching of anchors to truths. docs/operators/training.md has their
// ports.
#pragma once

#include "roikit/node.hpp"

namespace roikit {

/// The node that turns the gradient of `forward`'s output into that of its feature maps. It refuses
/// a node that has no gradient rule.
ROIKIT_API NodePtr make_backward(const Node& forward);

struct MatchParams {
  /// What is done for a truth whose best anchors stay under `high_threshold`.
  enum class Rescue {
    none,
    low_quality,  ///< Each of them is matched all the same, with its own best truth.
    first_best,   ///< Every truth takes its first best anchor, as in SSD.
  };

  /// An anchor whose best IoU is under the low one gets -1, and between the two, -2.
  float high_threshold = 0.5F, low_threshold = 0.5F;
  Rescue rescue = Rescue::none;
};
ROIKIT_API NodePtr make_node(const MatchParams& params);

}  // namespace roikit
