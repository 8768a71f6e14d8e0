// The reference of ONNX's NonMaxSuppression, for boxes of any kind.
#pragma once

#include "nodes/selection/reference.hpp"

namespace roikit::reference {

/// Suppresses each class of each image by itself, and calls `keep(survivors)`, which must take them
/// off the stack or leave just them. A candidate's `first` is `image * classes + class`, and its
/// `second` the box. `read(index among all boxes)` gives a Box, and `overlap(a, b)` their IoU.
template <class Read, class Overlap, class Keep>
void suppress_each_class(Views inputs, Workspace& room, Read read, Overlap overlap, Keep keep) {
  const Shape& s = inputs[1].shape();
  const int64_t most = inputs.size() > 2 ? load_integer(inputs[2].data(), inputs[2].type(), 0) : 0;
  const Real threshold = inputs.size() > 3 ? at(inputs[3], 0) : 0;
  for (int32_t list = 0; list < s[0] * s[1]; ++list) {
    const int64_t start = room.size(), first_box = list / s[1] * s[2];
    for (int32_t box = 0; box < s[2]; ++box) {
      const Real score = at(inputs[1], list * s[2] + box);
      if (inputs.size() < 5 || score > at(inputs[4], 0)) room.push({score, list, box});
    }
    rank(room.from(start));
    const Candidates kept = room.suppress(
        room.from(start), most,
        [&](const Candidate& one) { return Entrant{read(first_box + one.second)}; },
        [&](const Box& a, const Box& b) { return overlap(a, b) > threshold; });
    room.resize(start + std::ssize(kept));
    keep(kept);
  }
}

}  // namespace roikit::reference
