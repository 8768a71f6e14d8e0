// DetectionOutput in plain loops.
#include "nodes/selection/workspace.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {
namespace {

// One image. A candidate's `first` is its prior, and its `second` its class.
template <class Real>
class Image {
 public:
  Image(const DetectionOutputParams& p, Views inputs, int64_t image)
      : p_(p), inputs_(inputs), conf_(inputs[1]), priors_(inputs[2]), image_(image) {
    const Shape& s = priors_.shape();
    count_ = s[s.rank() - 1] / prior_size();
    classes_ = count_ == 0 ? 0 : conf_.shape()[1] / count_;
    if (s.rank() == 3 && s[0] > 1 && !is_opencv()) first_prior_ = image * s[1] * s[2];
  }

  // Leaves the candidates on the stack, by class and then by rank.
  void offer(Workspace<Real>& room) const {
    for (int32_t prior = 0; prior < count_; ++prior) {
      if (has_tags() && at<Real>(priors_, first_prior_ + 5 * int64_t{prior}) == -1) break;
      const int64_t place = image_ * count_ + prior;
      const bool is_turned_down = is_refined() && at<Real>(inputs_[3], 2 * place + 1) <
                                                      static_cast<Real>(p_.objectness_threshold);
      Candidate<Real> best{-1, 0, prior};
      for (int32_t own = 0; own < classes_; ++own) {
        const Real score = is_turned_down ? 0 : at<Real>(conf_, place * classes_ + own);
        if (own == p_.background) continue;
        if (score > best.score) best = {score, own, prior};
        if (!p_.best_class_only && score > static_cast<Real>(p_.score_threshold))
          room.push({score, prior, own});
      }
      if (p_.best_class_only && best.score > -1 &&
          best.score >= static_cast<Real>(p_.score_threshold))
        room.push(best);
    }
    if (p_.best_class_only) {
      // For this one cut, the class breaks ties before the prior does.
      rank(room.from(0));
      room.resize(std::ssize(at_most(room.from(0), p_.top_k)));
      for (Candidate<Real>& one : room.from(0)) std::swap(one.first, one.second);
    }
    sort_by_class(room.from(0));
  }

  static void sort_by_class(Candidates<Real> all) {
    std::ranges::sort(all, {}, &Candidate<Real>::second);
    for (auto first = all.begin(); first != all.end();) {
      const auto end = end_of_class(first, all.end());
      rank<Real>({first, end});
      first = end;
    }
  }
  static typename Candidates<Real>::iterator end_of_class(typename Candidates<Real>::iterator first,
                                                          typename Candidates<Real>::iterator end) {
    return std::find_if(first, end,
                        [&](const Candidate<Real>& c) { return c.second != first->second; });
  }

  Box<Real> decode(const Candidate<Real>& one) const {
    const int64_t index = one.first, place = image_ * count_ + index;
    const int64_t offsets = 4 * (p_.share_location ? place : place * classes_ + one.second);
    Box<Real> box = box_at<Real>(priors_, first_prior_ + (index + 1) * prior_size() - 4);
    if (is_refined()) box = decode(box, box_at<Real>(inputs_[4], offsets), index);
    return decode(box, box_at<Real>(inputs_[0], offsets), index);
  }

  Box<Real> clip(const Box<Real>& box) const {
    const auto edge = [&](int axis) -> Real {
      if (extra() == 0) return 1;
      return static_cast<Real>(load_integer(inputs_[3].data(), inputs_[3].type(), axis) - 1);
    };
    return clipped<Real>(box, edge(1), edge(0), is_opencv() ? NAN : 1);
  }

  Real extra() const { return is_opencv() && !p_.normalized ? 1 : 0; }

 private:
  bool is_opencv() const { return p_.form == DetectionOutputParams::Form::opencv; }
  bool is_refined() const { return inputs_.size() == 5; }
  bool has_tags() const { return !p_.normalized && !is_opencv(); }
  int prior_size() const { return has_tags() ? 5 : 4; }

  Box<Real> decode(Box<Real> prior, Box<Real> deltas, int64_t index) const {
    if (p_.y_first) deltas = {deltas[1], deltas[0], deltas[3], deltas[2]};
    for (int i = 0; i < 4; ++i) {
      if (has_tags()) prior[i] /= static_cast<Real>(i % 2 == 0 ? p_.input_width : p_.input_height);
      if (!p_.variance_in_target)
        deltas[i] *= at<Real>(priors_, first_prior_ + count_ * prior_size() + 4 * index + i);
    }
    Box<Real> box = stretched<Real>(prior, deltas, extra());
    if (!p_.centre_size) std::ranges::transform(prior, deltas, box.begin(), std::plus());
    return p_.clip_before ? clip(box) : box;
  }

  const DetectionOutputParams& p_;
  Views inputs_;
  const TensorView &conf_, &priors_;
  int64_t image_, count_, classes_, first_prior_ = 0;
};

}  // namespace

template <class Real>
void run(const DetectionOutputParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const TensorView& y = outputs[0];
  fill_from(y, 0);
  int64_t row = 0;
  for (int64_t index = 0; index < inputs[1].shape()[0]; ++index) {
    const Image<Real> image(p, inputs, index);
    room.resize(0);
    image.offer(room);
    const Candidates<Real> all = room.from(0);
    auto survivors_end = all.begin();
    for (auto first = all.begin(); first != all.end();) {
      const auto end = Image<Real>::end_of_class(first, all.end());
      const Candidates<Real> kept = room.suppress(
          at_most<Real>({first, end}, p.top_k), INT64_MAX,
          [&](const Candidate<Real>& one) { return Entrant<Real>{image.decode(one)}; },
          [&](const Box<Real>& a, const Box<Real>& b) {
            return iou(a, b, image.extra()) > static_cast<Real>(p.iou_threshold);
          });
      for (const Candidate<Real> one : kept) *survivors_end++ = one;
      first = end;
    }
    rank<Real>({all.begin(), survivors_end});
    const Candidates<Real> best = at_most<Real>({all.begin(), survivors_end}, p.keep_top_k);
    if (!p.by_score) Image<Real>::sort_by_class(best);
    for (const Candidate<Real>& one : best) {
      put(y, 7 * row, static_cast<Real>(index));
      put(y, 7 * row + 1, static_cast<Real>(one.second - (p.best_class_only ? 1 : 0)));
      put(y, 7 * row + 2, one.score);
      put_box(y, 7 * row + 3, p.clip_after ? image.clip(image.decode(one)) : image.decode(one));
      ++row;
    }
  }
  if (row < y.shape()[2] && p.form == DetectionOutputParams::Form::openvino)
    put(y, 7 * row, Real(-1));
}

template void run(const DetectionOutputParams&, Views, Views, Workspace<float>&);
template void run(const DetectionOutputParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
