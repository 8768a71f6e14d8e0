// Where each kind of mask lies on its picture.
#pragma once

#include "nodes/masks/painting/job.hpp"

namespace roikit::masks {

/// The pixels from `first` on and before `end`, of the `side` that there are. A NaN leaves none.
template <class Real>
ROIKIT_HOST_DEVICE Range pixels_between(Real first, Real end, int side) {
  if (!(first < end)) return {};
  const auto within = [&](Real place) {
    return static_cast<int>(std::ceil(lesser(greater(place, 0), static_cast<Real>(side))));
  };
  return {within(first), within(end)};
}

/// As in pooling, a box that reaches past the whole numbers of f32 gives zeros.
template <class Real>
ROIKIT_HOST_DEVICE bool is_sound(const CornersOf<Real>& box) {
  constexpr Real farthest = 1 << 24;
  return std::fabs(box.x1) <= farthest && std::fabs(box.y1) <= farthest &&
         std::fabs(box.x2) <= farthest && std::fabs(box.y2) <= farthest;
}

/// torchvision grows the box as its padding grows the mask, going by the mask's width on both axes.
template <class Real>
ROIKIT_HOST_DEVICE Range on_whole_pixels(const Job& job, Real from, Real to, int mask_side,
                                         int side, Axis<Real>& axis) {
  const auto growth =
      static_cast<Real>(static_cast<double>(job.plane.width + 2 * job.padding) / job.plane.width);
  const Real centre = (to + from) / 2, half = (to - from) / 2 * growth;
  const Real first = std::trunc(centre - half), end = std::trunc(centre + half) + 1;
  axis =
      Axis<Real>::resizing({-job.padding, mask_side + job.padding}, greater(end - first, 1), first);
  return pixels_between(first, end, side);
}

/// A mask fades to 0 over the half of one of its pixels that lies past each edge of the box.
template <class Real>
ROIKIT_HOST_DEVICE Range sampled(const Job& job, Real from, Real to, int mask_side, int side,
                                 Axis<Real>& axis) {
  axis = {from, static_cast<Real>(mask_side) / (to - from), -1, mask_side, 0};
  if (!std::isfinite(axis.scale)) return {};
  if (job.shade.kind == Shade::Kind::reaching && job.shade.number == 0) return {0, side};
  const Real fade = std::fabs(to - from) / static_cast<Real>(2 * mask_side);
  return pixels_between(lesser(from, to) - fade - 1, greater(from, to) + fade, side);
}

/// The pixels that may read any of `held`, with one to spare for rounding.
ROIKIT_HOST_DEVICE inline Range readers_of(Range held, Range content, int side) {
  if (held.end <= content.first || held.first >= content.end) return {};
  const double stretch = static_cast<double>(side) / content.size();
  return pixels_between((held.first - content.first - 0.5) * stretch - 1.5,
                        (held.end - content.first + 0.5) * stretch + 0.5, side);
}

/// `held` is the window of a whole mask's plane outside which that is zero.
template <class Real>
ROIKIT_HOST_DEVICE Placement<Real> place(const Job& job, int64_t mask, const Window& held) {
  if (!job.rows.is_valid(mask)) return {};
  const auto [height, width] = job.picture;
  Placement<Real> own{};
  Window& window = own.window;
  if (job.source == Job::Source::whole_masks) {
    if (held.is_empty()) return {};
    own.resize = Resize<Real>::from(job.content, job.picture);
    window = {readers_of(held.x, job.content.x, width), readers_of(held.y, job.content.y, height)};
    return window.is_empty() ? Placement<Real>{} : own;
  }
  const auto box = CornersOf<Real>::at(job.boxes, 4 * mask);
  if (job.source == Job::Source::prototypes) {
    const auto x = static_cast<Real>(job.box_scale_x), y = static_cast<Real>(job.box_scale_y);
    own.resize = Resize<Real>::from(job.content, job.picture);
    window = {pixels_between(box.x1 * x, box.x2 * x, width),
              pixels_between(box.y1 * y, box.y2 * y, height)};
  } else if (is_sound(box) && job.source == Job::Source::sampled) {
    window = {sampled(job, box.x1, box.x2, job.plane.width, width, own.resize.x),
              sampled(job, box.y1, box.y2, job.plane.height, height, own.resize.y)};
  } else if (is_sound(box)) {
    window = {on_whole_pixels(job, box.x1, box.x2, job.plane.width, width, own.resize.x),
              on_whole_pixels(job, box.y1, box.y2, job.plane.height, height, own.resize.y)};
  }
  return window.is_empty() ? Placement<Real>{} : own;
}

}  // namespace roikit::masks
