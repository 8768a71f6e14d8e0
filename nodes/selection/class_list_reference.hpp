// The reference of NonMaxSuppression with a list for each class, for boxes of any kind.
#pragma once

#include "nodes/selection/workspace.hpp"

namespace roikit::reference {

struct ClassListRules {
  bool by_score;  ///< Rows go by score, across images and classes.
  bool reaching;  ///< An IoU that equals its threshold suppresses, and scores must be above 0.
};

/// Writes the rows of image, class and box and, where there is an output for them, their scores.
/// A candidate's `first` is `image * classes + class`, and its `second` the box.
template <class Real>
void write_selected(Views outputs, int64_t classes, int64_t row, Candidates<Real> kept) {
  for (const Candidate<Real>& one : kept) {
    const std::array<int64_t, 3> place{one.first / classes, one.first % classes, one.second};
    for (int i = 0; i < 3; ++i) {
      put_integer(outputs[0], 3 * row + i, place[i]);
      if (outputs.size() > 2)
        put(outputs[1], 3 * row + i, i < 2 ? static_cast<Real>(place[i]) : one.score);
    }
    ++row;
  }
}

/// The first half of the outputs hold rows, and the others their number.
inline void end_selected(Views outputs, int64_t rows, Filler filler) {
  const std::size_t half = outputs.size() / 2;
  for (std::size_t port = 0; port < half; ++port) {
    if (filler == Filler::written) fill_from(outputs[port], rows);
    put_integer(outputs[half + port], 0, rows);
  }
}

/// `read(index among all boxes)` gives an Entrant, and `overlap(a, b)` their IoU.
template <class Real, class Read, class Overlap>
void suppress_each_class(Views inputs, Views outputs, Workspace<Real>& room, ClassListRules rules,
                         Read read, Overlap overlap) {
  const Shape& s = inputs[1].shape();
  int64_t most = inputs.size() > 2 ? load_integer(inputs[2].data(), inputs[2].type(), 0) : 0;
  const Real threshold = inputs.size() > 3 ? at<Real>(inputs[3], 0) : 0;
  if (rules.reaching && threshold == 0) most = std::min<int64_t>(most, 1);
  const bool has_least = rules.reaching || inputs.size() > 4;
  const Real least = inputs.size() > 4 ? at<Real>(inputs[4], 0) : 0;
  int64_t rows = 0;
  const auto write_the_stack = [&] {
    write_selected(outputs, s[1], rows, room.from(0));
    rows += room.size();
    room.resize(0);
  };
  for (int32_t list = 0; list < s[0] * s[1]; ++list) {
    const int64_t start = room.size(), first_box = list / s[1] * s[2];
    const int64_t valid = rows_in(inputs[0].count(), list / s[1], s[2]);
    for (int32_t box = 0; box < valid; ++box) {
      const Real score = at<Real>(inputs[1], list * s[2] + box);
      if (!has_least || score > least) room.push({score, list, box});
    }
    rank(room.from(start));
    const Candidates<Real> kept = room.suppress(
        room.from(start), most,
        [&](const Candidate<Real>& one) { return read(first_box + one.second); },
        [&](const Box<Real>& a, const Box<Real>& b) {
          return rules.reaching ? overlap(a, b) >= threshold : overlap(a, b) > threshold;
        });
    room.resize(start + std::ssize(kept));
    if (!rules.by_score) write_the_stack();
  }
  rank(room.from(0));
  write_the_stack();
  end_selected(outputs, rows, room.filler);
}

}  // namespace roikit::reference
