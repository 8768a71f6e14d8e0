// SelectDetections in plain loops.
#include "base/fault.hpp"
#include "nodes/selection/image_ports.hpp"
#include "nodes/selection/select_detections/oriented.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {
namespace {

using Source = SelectDetectionsParams::Source;

// One image. A candidate's `first` is its box, and its `second` its class.
template <class Real>
class Image {
 public:
  Image(const SelectDetectionsParams& p, Views inputs, int64_t image)
      : p_(p), inputs_(inputs), image_(image) {
    if (p.source != Source::boxes_and_scores) {
      format_ = yolo_format(p, inputs[0].shape());
    } else {
      format_ = {
          .source = p.source, .boxes = inputs[1].shape()[1], .classes = inputs[1].shape()[2]};
    }
  }

  const YoloFormat& format() const { return format_; }
  bool is_finished() const { return format_.source == Source::end_to_end; }

  Real column(int64_t box, int64_t channel) const {
    const int64_t first = image_ * format_.boxes * format_.columns;
    return at<Real>(inputs_[0], format_.source == Source::yolo_v8
                                    ? first + channel * format_.boxes + box
                                    : first + box * format_.columns + channel);
  }

  Box<Real> corners(const Candidate<Real>& one) const {
    Box<Real> box{};
    if (format_.source == Source::boxes_and_scores) {
      const Shape& s = inputs_[0].shape();
      const int64_t each = s.rank() == 4 ? s[2] : 1, row = image_ * format_.boxes + one.first;
      box = box_at<Real>(inputs_[0], 4 * (row * each + (each > 1 ? one.second : 0)));
    } else {
      for (int i = 0; i < 4; ++i) box[i] = column(one.first, i);
    }
    return p_.centres && !is_finished() && !p_.rotated.value_or(false) ? from_centre(box) : box;
  }

  // Calls `take(candidate)` in the order of the boxes, and refuses what is not a score.
  template <class Take>
  void offer(Take take) const {
    const auto take_if_wanted = [&](const Candidate<Real>& one) {
      if (!p_.wanted_classes || std::ranges::count(*p_.wanted_classes, one.second) > 0) take(one);
    };
    const int64_t valid = RowCounts(inputs_).rows(image_, format_.boxes);
    for (int32_t box = 0; box < valid; ++box) {
      if (is_finished()) {
        if (passes(checked(box, 4))) take_if_wanted({column(box, 4), box, class_in_row(box)});
        continue;
      }
      const Real objectness = format_.source == Source::yolo_v5 ? checked(box, 4) : 1;
      if (format_.source == Source::yolo_v5 && !passes(objectness)) continue;
      std::optional<Candidate<Real>> best;
      for (int32_t own = 0; own < format_.classes; ++own) {
        const Real value = value_of(box, own) * objectness;
        if (own == p_.background || !passes(activated(value))) continue;
        if (!p_.best_class_only) take_if_wanted({activated(value), box, own});
        if (!best || value > best->score) best = {value, box, own};
      }
      if (p_.best_class_only && best) take_if_wanted({activated(best->score), box, best->second});
    }
  }

 private:
  bool passes(Real score) const {
    return p_.inclusive ? score >= static_cast<Real>(p_.score_threshold)
                        : score > static_cast<Real>(p_.score_threshold);
  }
  Real activated(Real value) const {
    return p_.logits ? static_cast<Real>(1 / (1 + std::exp(-double{value}))) : value;
  }
  Real value_of(int64_t box, int64_t own) const {
    if (format_.source != Source::boxes_and_scores) return checked(box, format_.leading + own);
    return at<Real>(inputs_[1], (image_ * format_.boxes + box) * format_.classes + own);
  }
  Real checked(int64_t box, int64_t channel) const {
    const Real value = column(box, channel);
    if (p_.checks_scores && (value < -score_slack || value > 1 + score_slack))
      refuse({Fault::score, box, bits_as<uint32_t>(static_cast<float>(value)), channel});
    return value;
  }
  int32_t class_in_row(int64_t box) const {
    const Real own = column(box, 5);
    if (!(own >= 0 && own < static_cast<Real>(format_.classes) && own == std::floor(own)))
      refuse({Fault::class_id, box, bits_as<uint32_t>(static_cast<float>(own)), format_.classes});
    return static_cast<int32_t>(own);
  }

  const SelectDetectionsParams& p_;
  Views inputs_;
  int64_t image_;
  YoloFormat format_{};
};

// A candidate that goes is still a rival of later ones, so those that stay only swap places with
// it.
template <class Real>
Candidates<Real> without_rivals(const SelectDetectionsParams& p, const Image<Real>& image,
                                Candidates<Real> ranked) {
  const auto gaussian = [&](const Candidate<Real>& one) {
    const Box<Real> box = image.corners(one);
    return GaussianOf<Real>::of(box[0], box[1], box[2], box[3],
                                image.column(one.first, image.format().columns - 1), 0);
  };
  int64_t count = 0;
  for (int64_t place = 0; place < std::ssize(ranked) && count < p.most; ++place) {
    const GaussianOf<Real> own = gaussian(ranked[place]);
    const auto is_rival = [&](const Candidate<Real>& better) {
      return (p.across_classes || better.second == ranked[place].second) &&
             prob_iou(gaussian(better), own) > p.iou_threshold;
    };
    if (std::ranges::none_of(ranked.first(place), is_rival))
      std::swap(ranked[count++], ranked[place]);
  }
  return ranked.first(count);
}

template <class Real>
Candidates<Real> select(const SelectDetectionsParams& p, const Image<Real>& image,
                        Workspace<Real>& room) {
  room.resize(0);
  image.offer([&](const Candidate<Real>& one) { room.push(one); });
  if (image.is_finished()) return at_most(room.from(0), p.most);
  rank(room.from(0));
  if (p.rotated.value_or(false))
    return without_rivals(p, image, at_most(room.from(0), p.most_candidates));
  const auto enter = [&](const Candidate<Real>& one) {
    const Box<Real> box = image.corners(one);
    return Entrant<Real>{p.any_corners ? with_sorted_corners(box) : box,
                         p.across_classes ? 0 : one.second};
  };
  const auto overlaps = [&](const Box<Real>& a, const Box<Real>& b) {
    const Real overlap = iou(a, b);
    return overlap > p.iou_threshold || (p.inclusive && overlap == p.iou_threshold && overlap > 0);
  };
  return room.suppress(at_most(room.from(0), p.most_candidates), p.most, enter, overlaps);
}

}  // namespace

template <class Real>
void run(const SelectDetectionsParams& p, Views inputs, Views outputs, Workspace<Real>& room) {
  const int64_t images = inputs[0].shape()[0];
  // A bad score in any image is refused before anything is written.
  for (int64_t index = 0; index < images; ++index)
    Image<Real>(p, inputs, index).offer([](const auto&) {});
  for (const TensorView& output : outputs) fill_from(output, 0);
  for (int64_t index = 0; index < images; ++index) {
    const Image<Real> image(p, inputs, index);
    const Candidates<Real> kept = select(p, image, room);
    put_integer(outputs[0], index, std::ssize(kept));
    int64_t row = index * p.most;
    for (const Candidate<Real>& one : kept) {
      const int64_t extras = image.format().extras, first = image.format().columns - extras;
      put_detection(outputs, row++, one, image.corners(one), extras,
                    [&](int64_t i) { return image.column(one.first, first + i); });
    }
  }
}

template void run(const SelectDetectionsParams&, Views, Views, Workspace<float>&);
template void run(const SelectDetectionsParams&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
