// The memory of a selecting operator's reference, and its greedy suppression.
#pragma once

#include "base/carver.hpp"
#include "nodes/selection/kept_tree.hpp"

namespace roikit::reference {

/// The plain way, which tries a box against every kept one.
template <class Real>
class KeptList {
 public:
  KeptList(Carver& carver, int64_t /*walked*/, int64_t kept)
      : kept_(carver.take<Entrant<Real>>(kept)) {}

  template <class Enter>
  void start(Candidates<Real> /*ranked*/, Enter /*enter*/) {
    size_ = 0;
  }

  template <class Overlaps>
  bool admit(int64_t /*place*/, const Entrant<Real>& own, Overlaps overlaps) {
    const bool beaten = std::any_of(kept_, kept_ + size_, [&](const Entrant<Real>& other) {
      return other.group == own.group && overlaps(other.box, own.box);
    });
    if (!beaten) kept_[size_++] = own;
    return !beaten;
  }

 private:
  Entrant<Real>* kept_;
  int64_t size_ = 0;
};

/// A stack of candidates, and room to suppress them in.
template <class Real>
class Workspace {
 public:
  /// One suppression looks at `walked` candidates at most, and keeps `kept`.
  Workspace(Carver& carver, int64_t candidates, int64_t walked, int64_t kept)
      : stack_(carver.take<Candidate<Real>>(candidates)), kept_(carver, walked, kept) {}

  void push(const Candidate<Real>& one) { stack_[size_++] = one; }
  int64_t size() const { return size_; }
  void resize(int64_t size) { size_ = size; }
  Candidates<Real> from(int64_t first) const { return {stack_ + first, stack_ + size_}; }

  /// Walks ranked candidates, moves those that no kept one suppresses to the front, and returns
  /// them. `enter(candidate)` gives an Entrant, and `overlaps(kept box, box)` decides.
  template <class Enter, class Overlaps>
  Candidates<Real> suppress(Candidates<Real> ranked, int64_t most, Enter enter, Overlaps overlaps) {
    kept_.start(ranked, enter);
    int64_t count = 0;
    for (int64_t place = 0; place < std::ssize(ranked); ++place) {
      if (count >= most) break;
      if (kept_.admit(place, enter(ranked[place]), overlaps)) ranked[count++] = ranked[place];
    }
    return ranked.first(count);
  }

  Filler filler = Filler::written;

 private:
  Candidate<Real>* stack_;
  int64_t size_ = 0;
  // In f32 the reference is there to check the fast path. In f64 it is all that users have.
  std::conditional_t<std::is_same_v<Real, double>, KeptTree<Real>, KeptList<Real>> kept_;
};

}  // namespace roikit::reference
