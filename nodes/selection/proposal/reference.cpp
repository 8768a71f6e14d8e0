// Proposal from one map, in plain loops.
#include "nodes/selection/heads/reference.hpp"

#include "nodes/selection/proposal/anchors.hpp"

namespace roikit::reference {
namespace {

using Form = ProposalParams::Form;

// One image. A candidate's `first` is its pixel, and its `second` its place in the cell.
template <class Real>
class Image {
 public:
  Image(const ProposalParams& p, Views inputs, int64_t image)
      : p_(p), scores_(inputs[0]), deltas_(inputs[1]), info_(inputs[2]), image_(image) {
    for (int axis = 0; axis < 2; ++axis) {
      const Real side = fact_of<Real>(info_, image, p.form == Form::tensorflow ? axis : 1 - axis);
      sides_.at(axis) = p.form == Form::opencv ? std::trunc(side) : side;
    }
  }

  Real extra() const { return p_.form == Form::tensorflow ? 0 : 1; }

  // Leaves the candidates on the stack, by rank.
  void offer(Workspace<Real>& room) const {
    const Shape& s = scores_.shape();
    const int64_t anchors = s[1] / 2;
    for (int32_t pixel = 0; pixel < s[2] * s[3]; ++pixel) {
      for (int32_t in_cell = 0; in_cell < anchors; ++in_cell) {
        Candidate<Real> one{map_at<Real>(scores_, image_, anchors + in_cell, pixel), pixel,
                            in_cell};
        if (p_.logits) one.score -= map_at<Real>(scores_, image_, in_cell, pixel);
        if (std::isnan(one.score) || (p_.form == Form::opencv && !p_.logits && one.score <= 0))
          continue;
        if (is_small(one)) one.score = p_.logits ? -INFINITY : 0;
        room.push(one);
        if (room.size() == int64_t{2} * p_.before) keep_best(room, 0, p_.before);
      }
    }
    keep_best(room, 0, p_.before);
  }

  Box<Real> decode(const Candidate<Real>& one) const {
    const int64_t width = scores_.shape()[3];
    std::array<int64_t, 2> cell{one.first % width, one.first / width};
    if (p_.form == Form::tensorflow) std::swap(cell[0], cell[1]);
    Box<Real> box{}, deltas = deltas_at<Real>(deltas_, image_, one.second, one.first);
    first_cells_anchor<Real>(p_, one.second).write(box.data());
    for (int i = 0; i < 4; ++i) {
      box[i] += static_cast<Real>(cell.at(i % 2) * p_.stride);
      deltas[i] /= static_cast<Real>(i < 2 ? p_.centre_divisor : p_.size_divisor);
    }
    if (p_.form == Form::tensorflow) box = clip(box, 0);
    box = stretched(box, deltas, extra());
    return p_.clip_before ? clip(box, extra()) : box;
  }

  Box<Real> as_written(const Candidate<Real>& one) const {
    Box<Real> box = p_.clip_after ? clip(decode(one), 0) : decode(one);
    for (int i = 0; i < 4 && p_.normalize; ++i) box[i] /= sides_.at(i % 2);
    return box;
  }

 private:
  Box<Real> clip(const Box<Real>& box, Real margin) const {
    return clipped<Real>(box, sides_[0] - margin, sides_[1] - margin, 0);
  }

  bool is_small(const Candidate<Real>& one) const {
    const auto least = static_cast<Real>(p_.min_size);
    if (p_.form == Form::opencv || least == 0) return false;
    const Box<Real> box = decode(one);
    const int64_t last = info_.shape()[info_.shape().rank() - 1] - 1;
    return !(box[2] - box[0] + extra() >= least * fact_of<Real>(info_, image_, last) &&
             box[3] - box[1] + extra() >= least * fact_of<Real>(info_, image_, 2));
  }

  const ProposalParams& p_;
  const TensorView &scores_, &deltas_, &info_;
  int64_t image_;
  std::array<Real, 2> sides_{};  // along a box's first coordinate, and its second
};

}  // namespace

template <class Real>
void run(const ProposalParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  refuse_bad_facts(inputs[2], Fault::im_info);
  for (const int port : {0, 1, 3}) fill_from(outputs[port], 0);
  for (int64_t index = 0; index < inputs[0].shape()[0]; ++index) {
    const Image<Real> image(p, inputs, index);
    room.resize(0);
    image.offer(room);
    const Candidates<Real> kept = room.suppress(
        room.from(0), p.after,
        [&](const Candidate<Real>& one) { return Entrant<Real>{image.decode(one)}; },
        [&](const Box<Real>& a, const Box<Real>& b) {
          return iou(a, b, image.extra()) > static_cast<Real>(p.iou_threshold);
        });
    int64_t row = index * p.after;
    for (const Candidate<Real>& one : kept) {
      put(outputs[0], 5 * row, static_cast<Real>(index));
      put_box(outputs[0], 5 * row + 1, image.as_written(one));
      put(outputs[1], row, p.logits ? sigmoid(one.score) : one.score);
      put_integer(outputs[3], row++, index);
    }
    if (std::ssize(kept) < p.after && p.form != Form::opencv) put(outputs[0], 5 * row, Real(-1));
    put_integer(outputs[2], index, std::ssize(kept));
  }
}

template void run(const ProposalParams&, Views, Views, Workspace<float>&);
template void run(const ProposalParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
