// The reference of ONNX's NonMaxSuppression, for boxes of any kind.
#pragma once

#include "nodes/selection/workspace.hpp"

namespace roikit::reference {

/// Suppresses each class of each image by itself, and calls `keep(survivors)`, which must take them
/// off the stack or leave just them. A candidate's `first` is `image * classes + class`, and its
/// `second` the box. `read(index among all boxes)` gives an Entrant, and `overlap(a, b)` their IoU.
template <class Real, class Read, class Overlap, class Keep>
void suppress_each_class(Views inputs, Workspace<Real>& room, Read read, Overlap overlap,
                         Keep keep) {
  const Shape& s = inputs[1].shape();
  const int64_t most = inputs.size() > 2 ? load_integer(inputs[2].data(), inputs[2].type(), 0) : 0;
  const Real threshold = inputs.size() > 3 ? at<Real>(inputs[3], 0) : 0;
  for (int32_t list = 0; list < s[0] * s[1]; ++list) {
    const int64_t start = room.size(), first_box = list / s[1] * s[2];
    const int64_t valid = rows_in(inputs[0].count(), list / s[1], s[2]);
    for (int32_t box = 0; box < valid; ++box) {
      const Real score = at<Real>(inputs[1], list * s[2] + box);
      if (inputs.size() < 5 || score > at<Real>(inputs[4], 0)) room.push({score, list, box});
    }
    rank(room.from(start));
    const Candidates<Real> kept = room.suppress(
        room.from(start), most,
        [&](const Candidate<Real>& one) { return read(first_box + one.second); },
        [&](const Box<Real>& a, const Box<Real>& b) { return overlap(a, b) > threshold; });
    room.resize(start + std::ssize(kept));
    keep(kept);
  }
}

}  // namespace roikit::reference
