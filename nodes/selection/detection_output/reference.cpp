// DetectionOutput in plain loops.
#include "nodes/selection/reference.hpp"

#include "roikit/heads.hpp"

namespace roikit::reference {
namespace {

Box clipped(Box box) {
  for (Real& v : box) v = std::isnan(v) ? 1 : std::clamp<Real>(v, 0, 1);
  return box;
}

// One image. A candidate's `first` is its prior, and its `second` its class.
class Image {
 public:
  Image(const DetectionOutputParams& p, Views inputs, int64_t image)
      : p_(p), loc_(inputs[0]), conf_(inputs[1]), priors_(inputs[2]), image_(image) {
    const Shape& s = priors_.shape();
    count_ = s[s.rank() - 1] / prior_size();
    classes_ = count_ == 0 ? 0 : conf_.shape()[1] / count_;
    if (s.rank() == 3 && s[0] > 1) first_prior_ = image * s[1] * s[2];
  }

  // Leaves the candidates on the stack, by class and then by rank.
  void offer(Workspace& room) const {
    for (int32_t prior = 0; prior < count_; ++prior) {
      if (!p_.normalized && at(priors_, first_prior_ + 5 * int64_t{prior}) == -1) break;
      Candidate best{-1, 0, prior};
      for (int32_t own = 0; own < classes_; ++own) {
        const Real score = at(conf_, (image_ * count_ + prior) * classes_ + own);
        if (own == p_.background) continue;
        if (score > best.score) best = {score, own, prior};
        if (!p_.best_class_only && score > p_.score_threshold) room.push({score, prior, own});
      }
      if (p_.best_class_only && best.score > -1 && best.score >= p_.score_threshold)
        room.push(best);
    }
    if (p_.best_class_only) {
      // For this one cut, the class breaks ties before the prior does.
      rank(room.from(0));
      room.resize(std::ssize(at_most(room.from(0), p_.top_k)));
      for (Candidate& one : room.from(0)) std::swap(one.first, one.second);
    }
    sort_by_class(room.from(0));
  }

  static void sort_by_class(Candidates all) {
    std::ranges::sort(all, {}, &Candidate::second);
    for (auto first = all.begin(); first != all.end();) {
      const auto end = end_of_class(first, all.end());
      rank({first, end});
      first = end;
    }
  }
  static Candidates::iterator end_of_class(Candidates::iterator first, Candidates::iterator end) {
    return std::find_if(first, end, [&](const Candidate& c) { return c.second != first->second; });
  }

  Box decode(const Candidate& one) const {
    const int64_t index = one.first, place = image_ * count_ + index;
    Box prior = box_at(priors_, first_prior_ + (index + 1) * prior_size() - 4);
    Box deltas = box_at(loc_, 4 * (p_.share_location ? place : place * classes_ + one.second));
    for (int i = 0; i < 4; ++i) {
      if (!p_.normalized)
        prior[i] /= static_cast<Real>(i % 2 == 0 ? p_.input_width : p_.input_height);
      if (!p_.variance_in_target)
        deltas[i] *= at(priors_, first_prior_ + count_ * prior_size() + 4 * index + i);
    }
    Box box = moved(prior, deltas, 0);
    if (!p_.centre_size) std::ranges::transform(prior, deltas, box.begin(), std::plus());
    return p_.clip_before ? clipped(box) : box;
  }

 private:
  int prior_size() const { return p_.normalized ? 4 : 5; }

  const DetectionOutputParams& p_;
  const TensorView &loc_, &conf_, &priors_;
  int64_t image_, count_, classes_, first_prior_ = 0;
};

}  // namespace

void run(const DetectionOutputParams& p, Views inputs, Views outputs, Workspace& room) {
  const TensorView& y = outputs[0];
  fill_from(y, 0);
  int64_t row = 0;
  for (int64_t index = 0; index < inputs[1].shape()[0]; ++index) {
    const Image image(p, inputs, index);
    room.resize(0);
    image.offer(room);
    const Candidates all = room.from(0);
    auto survivors_end = all.begin();
    for (auto first = all.begin(); first != all.end();) {
      const auto end = Image::end_of_class(first, all.end());
      const Candidates kept = room.suppress(
          at_most({first, end}, p.top_k), INT64_MAX,
          [&](const Candidate& one) { return Entrant{image.decode(one)}; },
          [&](const Box& a, const Box& b) { return iou(a, b) > p.iou_threshold; });
      for (const Candidate one : kept) *survivors_end++ = one;
      first = end;
    }
    rank({all.begin(), survivors_end});
    const Candidates best = at_most({all.begin(), survivors_end}, p.keep_top_k);
    Image::sort_by_class(best);
    for (const Candidate& one : best) {
      put(y, 7 * row, static_cast<Real>(index));
      put(y, 7 * row + 1, static_cast<Real>(one.second - (p.best_class_only ? 1 : 0)));
      put(y, 7 * row + 2, one.score);
      put_box(y, 7 * row + 3, p.clip_after ? clipped(image.decode(one)) : image.decode(one));
      ++row;
    }
  }
  if (row < y.shape()[2]) put(y, 7 * row, -1);
}

}  // namespace roikit::reference
