// SelectDetections with oriented boxes. Each stands for a Gaussian, and a candidate goes if any
// better one of its group, kept or not, overlaps it by ProbIoU.
#pragma once

#include "nodes/selection/select_detections/task.hpp"

namespace roikit {

template <class Real>
struct GaussianOf {
  Real x, y;
  Real xx, yy, xy, determinant;  ///< Of its covariance.
  int32_t group;

  ROIKIT_HOST_DEVICE static GaussianOf of(Real x, Real y, Real width, Real height, Real angle,
                                          int32_t group) {
    // The variances of a box's even density.
    const Real along = width * width / 12, across = height * height / 12;
    const auto c = static_cast<Real>(::cos(double{angle})),
               s = static_cast<Real>(::sin(double{angle}));
    const Real xx = along * (c * c) + across * (s * s), yy = along * (s * s) + across * (c * c),
               xy = (along - across) * c * s;
    return {x, y, xx, yy, xy, greater(Real{0}, xx * yy - xy * xy), group};
  }
};
using Gaussian = GaussianOf<float>;

/// The Bhattacharyya distance of two Gaussians is `apart + ln(unlike) / 2`.
template <class Real>
struct Distance {
  static constexpr auto eps = static_cast<Real>(1e-7);

  Real apart, unlike;

  /// `root` is that of the product of their determinants.
  ROIKIT_HOST_DEVICE static Distance of(const GaussianOf<Real>& a, const GaussianOf<Real>& b,
                                        Real root) {
    const Real xx = a.xx + b.xx, yy = a.yy + b.yy, xy = a.xy + b.xy, dx = a.x - b.x, dy = a.y - b.y;
    const Real both = xx * yy - xy * xy;
    return {(xx * (dy * dy) + yy * (dx * dx) - 2 * xy * dx * dy) / (4 * (both + eps)),
            both / (4 * root + eps) + eps};
  }

  /// The distance is at least this, which takes no logarithm.
  ROIKIT_HOST_DEVICE Real at_least() const { return apart + (1 - 1 / unlike) / 2; }
};

template <class Real>
ROIKIT_HOST_DEVICE Real prob_iou(const GaussianOf<Real>& a, const GaussianOf<Real>& b) {
  constexpr double eps = Distance<Real>::eps, farthest = 100;
  const auto [apart, unlike] =
      Distance<Real>::of(a, b, std::sqrt(a.determinant) * std::sqrt(b.determinant));
  // In this order a NaN stays.
  const double distance = lesser(farthest, greater(eps, apart + log(double{unlike}) / 2));
  return static_cast<Real>(1 - sqrt(1 - exp(-distance) + eps));
}

/// No pair whose distance is above this has a ProbIoU above the threshold.
inline float farthest_rival(float threshold) {
  constexpr double rounding = 1e-3;
  const double rest = 1 - std::min(double{threshold}, 1.0);
  return static_cast<float>(-std::log(1 + Distance<double>::eps - rest * rest) + rounding);
}

class OrientedWalkOnCpu;
class OrientedWalkOnGpu;

struct OrientedTask : SelectTask {
  using WalkOnCpu = OrientedWalkOnCpu;
  using WalkOnGpu = OrientedWalkOnGpu;

  /// Its boxes are read as they are, and so stay centres and sizes.
  ROIKIT_HOST_DEVICE Gaussian gaussian(int64_t image, uint32_t index) const {
    const Corners box = corners(image, index);
    return Gaussian::of(box.x1, box.y1, box.x2, box.y2,
                        extra(image, index / classes, rows.extra_count - 1),
                        across_classes ? 0 : static_cast<int32_t>(index % classes));
  }
};

}  // namespace roikit
