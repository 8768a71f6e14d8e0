// What the references of the selecting operators share. They are the operators' rules in plain
// loops, and use none of the fast path's scanning, keys, decoding, merging or writing, so that they
// can catch its mistakes.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/carver.hpp"
#include "base/elements.hpp"
#include "roikit/node.hpp"

namespace roikit::reference {

using Real = float;

inline Real at(const TensorView& tensor, int64_t index) {
  return load_real(tensor.data(), tensor.type(), index);
}
inline void put(const TensorView& tensor, int64_t index, Real value) {
  store_real(tensor.data(), tensor.type(), index, value);
}
inline void put_integer(const TensorView& tensor, int64_t index, int64_t value) {
  store_integer(tensor.data(), tensor.type(), index, value);
}
/// Fills a tensor from a row on: with -1 if it holds integers, and otherwise with 0.
inline void fill_from(const TensorView& tensor, int64_t row) {
  const int64_t rows = tensor.shape()[0], all = tensor.shape().elements();
  if (row == rows) return;
  const auto first = static_cast<std::size_t>(all / rows * row) * size_of(tensor.type());
  std::fill(tensor.data<char>() + first, tensor.data<char>() + tensor.desc().bytes(),
            is_real(tensor.type()) ? 0 : -1);
}

inline Real exp_of(Real v) { return static_cast<Real>(std::exp(double{v})); }

/// x1, y1, x2, y2; or a centre, a size and an angle.
using Box = std::array<Real, 5>;

inline Box box_at(const TensorView& tensor, int64_t first, int64_t step = 1) {
  return {at(tensor, first), at(tensor, first + step), at(tensor, first + 2 * step),
          at(tensor, first + 3 * step)};
}
inline void put_box(const TensorView& tensor, int64_t first, const Box& box) {
  for (int i = 0; i < 4; ++i) put(tensor, first + i, box[i]);
}
inline Box from_centre(const Box& b) {
  return {b[0] - b[2] / 2, b[1] - b[3] / 2, b[0] + b[2] / 2, b[1] + b[3] / 2};
}
inline Box with_sorted_corners(Box b) {
  if (b[0] > b[2]) std::swap(b[0], b[2]);
  if (b[1] > b[3]) std::swap(b[1], b[3]);
  return b;
}
/// Moves an anchor's centre by fractions of its size, and scales its size by an exp. With `extra`
/// at 1 its far edges are pixels of it.
inline Box moved(const Box& anchor, const Box& deltas, Real extra) {
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const Real side = anchor[axis + 2] - anchor[axis] + extra;
    const Real centre = anchor[axis] + side / 2 + deltas[axis] * side;
    const Real new_side = exp_of(deltas[axis + 2]) * side;
    box[axis] = centre - new_side / 2;
    box[axis + 2] = centre + new_side / 2 - extra;
  }
  return box;
}

/// It is 0 or NaN for a box that has a NaN.
inline Real iou(const Box& a, const Box& b, Real extra = 0) {
  const Real across = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const Real down = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (!(across >= 0 && down >= 0)) return 0;
  const auto area = [&](const Box& c) { return (c[2] - c[0] + extra) * (c[3] - c[1] + extra); };
  const Real both = (across + extra) * (down + extra);
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

struct Candidate {
  Real score;
  /// Of two equal scores the lower `first` wins, and then the lower `second`. Each operator says
  /// what they are.
  int32_t first, second;
};
using Candidates = std::span<Candidate>;

inline void rank(Candidates all) {
  std::sort(all.begin(), all.end(), [](const Candidate& a, const Candidate& b) {
    if (std::isnan(a.score) != std::isnan(b.score)) return std::isnan(a.score);
    if (a.score > b.score || a.score < b.score) return a.score > b.score;
    return std::pair(a.first, a.second) < std::pair(b.first, b.second);
  });
}

/// A negative limit cuts nothing.
inline Candidates at_most(Candidates all, int64_t limit) {
  return limit < 0 ? all : all.first(std::min<int64_t>(limit, std::ssize(all)));
}

/// A box as suppression sees it. Boxes of two groups never meet.
struct Entrant {
  Box box;
  int64_t group = 0;
};

/// A stack of candidates, and room to suppress them in.
class Workspace {
 public:
  Workspace(Carver& carver, int64_t candidates, int64_t kept)
      : stack_(carver.take<Candidate>(candidates)), kept_(carver.take<Entrant>(kept)) {}

  void push(const Candidate& one) { stack_[size_++] = one; }
  int64_t size() const { return size_; }
  void resize(int64_t size) { size_ = size; }
  Candidates from(int64_t first) const { return {stack_ + first, stack_ + size_}; }

  /// Walks ranked candidates, moves those that no kept one suppresses to the front, and returns
  /// them. `enter(candidate)` gives an Entrant, and `overlaps(kept box, box)` decides.
  template <class Enter, class Overlaps>
  Candidates suppress(Candidates ranked, int64_t most, Enter enter, Overlaps overlaps) {
    int64_t count = 0;
    for (const Candidate one : ranked) {
      if (count >= most) break;
      const Entrant own = enter(one);
      const bool beaten = std::any_of(kept_, kept_ + count, [&](const Entrant& other) {
        return other.group == own.group && overlaps(other.box, own.box);
      });
      if (beaten) continue;
      kept_[count] = own;
      ranked[count++] = one;
    }
    return ranked.first(count);
  }

  Filler filler = Filler::written;

 private:
  Candidate* stack_;
  Entrant* kept_;
  int64_t size_ = 0;
};

}  // namespace roikit::reference
