// TopDetections in plain loops. A candidate's `first` is its box, and its `second` its class.
#include "nodes/selection/image_ports.hpp"
#include "nodes/selection/select_detections/formats.hpp"

namespace roikit::reference {
namespace {

using Source = TopDetectionsParams::Source;

template <class Real>
class Image {
 public:
  Image(const TopDetectionsParams& p, Views inputs, int64_t image)
      : p_(p),
        inputs_(inputs),
        image_(image),
        boxes_(inputs[0].shape()[1]),
        columns_(inputs[0].shape()[2]),
        leading_(p.source == Source::rows ? 4 : 0),
        classes_(p.classes > 0 ? p.classes : columns_ - leading_) {}

  // Calls `take(candidate)` in the order of the boxes, and refuses what is not a score.
  template <class Take>
  void offer(Take take) const {
    for (int32_t box = 0; box < boxes_; ++box) {
      std::optional<Candidate<Real>> best;
      const auto take_if_passing = [&](Candidate<Real> one) {
        one.score = score_of(box, one.score);
        if (one.score > static_cast<Real>(p_.score_threshold)) take(one);
      };
      const bool has_softmax = p_.source == Source::softmax;
      for (int32_t own = 0; own < classes_ - (has_softmax ? 1 : 0); ++own) {
        const Real value = checked(box, leading_ + own);
        if (!p_.best_class_only && !has_softmax) {
          take_if_passing({value, box, own});
        } else if (!std::isnan(value) && (!best || value > best->score)) {
          best = {value, box, own};
        }
      }
      if (best) take_if_passing(*best);
    }
  }

  void write(Views outputs, int64_t row, const Candidate<Real>& one) const {
    const int64_t place = image_ * boxes_ + one.first;
    Box<Real> box = p_.source == Source::rows ? box_at<Real>(inputs_[0], place * columns_)
                                              : from_centre(box_at<Real>(inputs_[1], 4 * place));
    for (int i = 0; i < 4 && inputs_.size() > 2; ++i)
      box[i] *= at<Real>(inputs_[2], 2 * image_ + 1 - i % 2);
    put_detection(outputs, row, one, box, columns_ - leading_ - classes_,
                  [&](int64_t i) { return column(one.first, leading_ + classes_ + i); });
  }

 private:
  Real column(int64_t box, int64_t own) const {
    return at<Real>(inputs_[0], (image_ * boxes_ + box) * columns_ + own);
  }

  Real checked(int64_t box, int64_t channel) const {
    const Real value = column(box, channel);
    if (p_.source == Source::rows && (value < -score_slack || value > 1 + score_slack))
      refuse({Fault::score, box, bits_as<uint32_t>(static_cast<float>(value)), channel});
    return value;
  }

  Real score_of(int64_t box, Real value) const {
    if (p_.source == Source::rows) return value;
    if (p_.source == Source::sigmoids) return static_cast<Real>(1 / (1 + std::exp(-double{value})));
    const Real highest = std::max(value, column(box, classes_ - 1));
    // In f32 the exp is that of the fast path, since another would round otherwise.
    const auto power = [&](Real logit) -> Real {
      if constexpr (std::is_same_v<Real, float>) return exp_of_gap(logit - highest);
      return std::exp(logit - highest);
    };
    Real sum = 0;
    for (int64_t own = 0; own < classes_; ++own) sum += power(column(box, own));
    return power(value) / sum;
  }

  const TopDetectionsParams& p_;
  Views inputs_;
  int64_t image_, boxes_, columns_, leading_, classes_;
};

}  // namespace

template <class Real>
void run(const TopDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const int64_t images = inputs[0].shape()[0], most = outputs[1].shape()[1];
  // A bad score in any image is refused before anything is written.
  for (int64_t index = 0; index < images; ++index)
    Image<Real>(p, inputs, index).offer([](const auto&) {});
  for (const TensorView& output : outputs) fill_from(output, 0);
  for (int64_t index = 0; index < images; ++index) {
    const Image<Real> image(p, inputs, index);
    room.resize(0);
    image.offer([&](const Candidate<Real>& one) { room.push(one); });
    if (p.source != Source::softmax) rank(room.from(0));
    int64_t count = 0;
    for (const Candidate<Real>& one : at_most(room.from(0), most))
      image.write(outputs, index * most + count++, one);
    put_integer(outputs[0], index, count);
  }
}

template void run(const TopDetectionsParams&, Views, Views, Workspace<float>&);
template void run(const TopDetectionsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
