// What the references of the selecting operators share. They are the operators' rules in plain
// loops, and use none of the fast path's scanning, keys, decoding, merging or writing, so that they
// can catch its mistakes. `Real` is the arithmetic: float, or double for f64 input.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/counts.hpp"
#include "base/elements.hpp"
#include "roikit/node.hpp"

namespace roikit::reference {

template <class Real>
Real at(const TensorView& tensor, int64_t index) {
  return load_real<Real>(tensor.data(), tensor.type(), index);
}
template <class Real>
void put(const TensorView& tensor, int64_t index, Real value) {
  store_real<Real>(tensor.data(), tensor.type(), index, value);
}
inline void put_integer(const TensorView& tensor, int64_t index, int64_t value) {
  store_integer(tensor.data(), tensor.type(), index, value);
}
/// Fills a tensor from a row on: with -1 if it holds integers, and otherwise with 0.
inline void fill_from(const TensorView& tensor, int64_t row) {
  const int64_t rows = tensor.shape()[0], all = tensor.shape().elements();
  if (row == rows) return;
  const auto first = static_cast<std::size_t>(all / rows * row) * size_of(tensor.type());
  std::fill(tensor.data<unsigned char>() + first,
            tensor.data<unsigned char>() + tensor.desc().bytes(), filler_byte(tensor.type()));
}

template <class Real>
Real exp_of(Real v) {
  return static_cast<Real>(std::exp(double{v}));
}

/// x1, y1, x2, y2; or a centre, a size and an angle.
template <class Real>
using Box = std::array<Real, 5>;

template <class Real>
Box<Real> box_at(const TensorView& tensor, int64_t first, int64_t step = 1) {
  return {at<Real>(tensor, first), at<Real>(tensor, first + step),
          at<Real>(tensor, first + 2 * step), at<Real>(tensor, first + 3 * step)};
}
template <class Real>
void put_box(const TensorView& tensor, int64_t first, const Box<Real>& box) {
  for (int i = 0; i < 4; ++i) put(tensor, first + i, box[i]);
}
template <class Real>
Box<Real> from_centre(const Box<Real>& b) {
  return {b[0] - b[2] / 2, b[1] - b[3] / 2, b[0] + b[2] / 2, b[1] + b[3] / 2};
}
template <class Real>
Box<Real> with_sorted_corners(Box<Real> b) {
  if (b[0] > b[2]) std::swap(b[0], b[2]);
  if (b[1] > b[3]) std::swap(b[1], b[3]);
  return b;
}
/// Moves an anchor's centre by fractions of its size, and scales its size by an exp. With `extra`
/// at 1 the anchor's far edges are pixels of it.
template <class Real>
Box<Real> stretched(const Box<Real>& anchor, const Box<Real>& deltas, Real extra) {
  Box<Real> box{};
  for (int axis = 0; axis < 2; ++axis) {
    const Real side = anchor[axis + 2] - anchor[axis] + extra;
    const Real centre = anchor[axis] + side / 2 + deltas[axis] * side;
    const Real new_side = exp_of(deltas[axis + 2]) * side;
    box[axis] = centre - new_side / 2;
    box[axis + 2] = centre + new_side / 2;
  }
  return box;
}
/// The same, where a side grows at most 62.5-fold, and the result's far edges are like the
/// anchor's.
template <class Real>
Box<Real> moved(const Box<Real>& anchor, Box<Real> deltas, Real extra) {
  for (int i = 2; i < 4; ++i) deltas[i] = std::min(deltas[i], static_cast<Real>(std::log(62.5)));
  Box<Real> box = stretched(anchor, deltas, extra);
  for (int i = 2; i < 4; ++i) box[i] -= extra;
  return box;
}
/// Within [0, right] and [0, bottom]. A NaN becomes `for_nan`.
template <class Real>
Box<Real> clipped(Box<Real> box, Real right, Real bottom, Real for_nan) {
  for (int i = 0; i < 4; ++i) {
    const Real inside = std::max<Real>(std::min(box[i], i % 2 == 0 ? right : bottom), 0);
    box[i] = std::isnan(box[i]) ? for_nan : inside;
  }
  return box;
}

/// It is 0 or NaN for a box that has a NaN.
template <class Real>
Real iou(const Box<Real>& a, const Box<Real>& b, Real extra = 0) {
  const Real across = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const Real down = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (!(across >= 0 && down >= 0)) return 0;
  const auto area = [&](const Box<Real>& c) {
    return (c[2] - c[0] + extra) * (c[3] - c[1] + extra);
  };
  const Real both = (across + extra) * (down + extra);
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

template <class Real>
struct Candidate {
  Real score;
  /// Of two equal scores the lower `first` wins, and then the lower `second`. Each operator says
  /// what they are.
  int32_t first, second;
};
template <class Real>
using Candidates = std::span<Candidate<Real>>;

template <class Real>
void rank(Candidates<Real> all) {
  std::sort(all.begin(), all.end(), [](const Candidate<Real>& a, const Candidate<Real>& b) {
    if (std::isnan(a.score) != std::isnan(b.score)) return std::isnan(a.score);
    if (a.score > b.score || a.score < b.score) return a.score > b.score;
    return std::pair(a.first, a.second) < std::pair(b.first, b.second);
  });
}

/// A negative limit cuts nothing.
template <class Real>
Candidates<Real> at_most(Candidates<Real> all, int64_t limit) {
  return limit < 0 ? all : all.first(std::min<int64_t>(limit, std::ssize(all)));
}

/// A box as suppression sees it.
template <class Real>
struct Entrant {
  Box<Real> box;
  int64_t group = 0;  ///< Boxes of two groups never meet.
  bool is_rotated = false;

  /// Corners that hold the box. It overlaps no box whose bounds do not touch these.
  Box<Real> bounds() const {
    if (!is_rotated) return box;
    const Real across = box[2] + box[3];  // its diagonal, and more than rounding could add
    return from_centre(Box<Real>{box[0], box[1], across, across});
  }
};

}  // namespace roikit::reference
