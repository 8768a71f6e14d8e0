// The stages that read a pyramid, in plain loops.
#include "nodes/selection/heads/reference.hpp"

#include "nodes/selection/pyramid/rules.hpp"

namespace roikit::reference {
namespace {

using Model = PyramidModel;

// One image.
template <class Real>
class Pyramid {
 public:
  Pyramid(const PyramidRules& p, Views inputs, int64_t image)
      : p_(p), inputs_(inputs), image_(image), each_(p.inputs().maps_a_level) {
    classes_ = map(0, scores).shape()[1] / cell_anchors(0);
  }

  // Leaves the candidates on the stack.
  void offer(Workspace<Real>& room) const {
    const int64_t levels = (std::ssize(inputs_) - PyramidInputs::first_map) / each_;
    int64_t anchor = 0;
    for (int level = 0; level < levels; ++level) {
      const int64_t start = room.size();
      for (int64_t pixel = 0; pixel < pixels(level); ++pixel) {
        for (int64_t in_cell = 0; in_cell < cell_anchors(level); ++in_cell)
          offer_anchor(room, start, anchor++, {level, pixel, in_cell});
      }
      if (p_.model != Model::ssd) keep_best(room, start, p_.before);
    }
    if (p_.model == Model::ssd) keep_best_of_each_class(room);
  }

  // In SSD the class breaks a tie before the anchor does.
  int64_t anchor_of(const Candidate<Real>& one) const {
    return p_.model == Model::ssd ? one.second : one.first;
  }
  int64_t class_of(const Candidate<Real>& one) const {
    return p_.model == Model::ssd ? one.first : one.second;
  }
  Real score_of(const Candidate<Real>& one) const {
    return p_.model == Model::rpn || p_.model == Model::retinanet ? sigmoid(one.score) : one.score;
  }

  Entrant<Real> enter(const Candidate<Real>& one) const {
    const Place place = place_of(anchor_of(one));
    const int64_t first = inputs_[1].shape().rank() == 3 ? image_ * inputs_[1].shape()[1] : 0;
    const Box<Real> anchor = box_at<Real>(inputs_[1], 4 * (first + anchor_of(one)));
    Box<Real> d = deltas_at<Real>(map(place.level, deltas), image_, place.in_cell, place.pixel);
    for (int i = 0; i < 4; ++i) d[i] /= p_.divisors().at(i / 2);
    const Box<Real> box = p_.model == Model::fcos ? around(anchor, d) : moved<Real>(anchor, d, 0);
    return {within_image(box, inputs_[0], image_),
            p_.model == Model::rpn ? place.level : class_of(one)};
  }

 private:
  enum Map { scores, deltas, centerness };
  struct Place {
    int level;
    int64_t pixel, in_cell;
  };

  const TensorView& map(int level, Map which) const {
    return inputs_[PyramidInputs::first_map + level * each_ + which];
  }
  int64_t cell_anchors(int level) const { return map(level, deltas).shape()[1] / 4; }
  int64_t pixels(int level) const {
    return map(level, scores).shape()[2] * map(level, scores).shape()[3];
  }
  Place place_of(int64_t anchor) const {
    int level = 0;
    for (; anchor >= pixels(level) * cell_anchors(level); ++level)
      anchor -= pixels(level) * cell_anchors(level);
    return {level, anchor / cell_anchors(level), anchor % cell_anchors(level)};
  }

  void offer_anchor(Workspace<Real>& room, int64_t start_of_level, int64_t anchor,
                    const Place& place) const {
    const auto threshold = static_cast<Real>(p_.score_threshold);
    const auto index = static_cast<int32_t>(anchor);
    const auto logit = [&](int64_t c) {
      return map_at<Real>(map(place.level, scores), image_, place.in_cell * classes_ + c,
                          place.pixel);
    };
    if (p_.model == Model::ssd) {
      return for_softmax<Real>(classes_, logit, [&](int64_t c, Real score) {
        if (score > threshold) room.push({score, static_cast<int32_t>(c), index});
      });
    }
    for (int32_t c = 0; c < classes_; ++c) {
      Candidate<Real> one{logit(c), index, c};
      if (p_.model == Model::fcos) {
        const Real central =
            map_at<Real>(map(place.level, centerness), image_, place.in_cell, place.pixel);
        one.score = std::sqrt(sigmoid(one.score) * sigmoid(central));
      }
      const Real score = score_of(one);
      if (p_.model == Model::rpn ? score >= threshold : score > threshold) room.push(one);
      if (room.size() - start_of_level == int64_t{2} * p_.before)
        keep_best(room, start_of_level, p_.before);
    }
  }

  void keep_best_of_each_class(Workspace<Real>& room) const {
    const Candidates<Real> all = room.from(0);
    std::ranges::sort(all, {}, &Candidate<Real>::first);
    int64_t size = 0;
    for (auto first = all.begin(); first != all.end();) {
      const auto end =
          std::ranges::upper_bound(first, all.end(), first->first, {}, &Candidate<Real>::first);
      rank<Real>({first, end});
      for (const Candidate<Real> one : at_most<Real>({first, end}, p_.before)) all[size++] = one;
      first = end;
    }
    room.resize(size);
  }

  Box<Real> around(const Box<Real>& anchor, const Box<Real>& distances) const {
    const Real least = p_.rectifies ? 0 : -INFINITY;
    Box<Real> box{};
    for (int axis = 0; axis < 2; ++axis) {
      const Real centre = (anchor[axis] + anchor[axis + 2]) / 2,
                 side = anchor[axis + 2] - anchor[axis];
      box[axis] = centre - std::max<Real>(distances[axis], least) * side;
      box[axis + 2] = centre + std::max<Real>(distances[axis + 2], least) * side;
    }
    return box;
  }

  const PyramidRules& p_;
  Views inputs_;
  int64_t image_, each_, classes_;
};

}  // namespace

template <class Real>
void run(const PyramidRules& p, Views inputs, Views outputs, Workspace<Real>& room) {
  refuse_bad_facts(inputs[0], Fault::image_sizes);
  PackedWriter rows(outputs);
  const auto min_size = p.model == Model::rpn ? std::optional(p.min_size) : std::nullopt;
  for (int64_t image = 0; image < inputs[PyramidInputs::first_map].shape()[0]; ++image) {
    const Pyramid<Real> pyramid(p, inputs, image);
    room.resize(0);
    pyramid.offer(room);
    const auto enter = [&](const Candidate<Real>& one) { return pyramid.enter(one); };
    for (const Candidate<Real>& one : survivors(room, min_size, p.iou_threshold, p.after, enter))
      rows.write(image, enter(one).box, pyramid.score_of(one), pyramid.class_of(one));
    rows.end_image(image);
  }
  rows.end(room.filler);
}

template void run(const PyramidRules&, Views, Views, Workspace<float>&);
template void run(const PyramidRules&, Views, Views, Workspace<double>&);

}  // namespace roikit::reference
