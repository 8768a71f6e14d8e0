// Match's rule, for the CPU and the GPU.
#pragma once

#include "nodes/selection/pairwise_iou/overlap.hpp"
#include "roikit/training.hpp"

namespace roikit::match {

using pairwise_iou::Box;
using pairwise_iou::BoxLists;
using Rescue = MatchParams::Rescue;

constexpr int64_t background = -1, ignored = -2;

template <class Real>
ROIKIT_HOST_DEVICE Box<Real> box_of(const BoxLists& list, int64_t place) {
  return list.at<Real>(0, place, {});
}

template <class Real>
ROIKIT_HOST_DEVICE Real iou_of(const Box<Real>& truth, const Box<Real>& anchor) {
  return pairwise_iou::overlap<pairwise_iou::Metric::plain>(truth, anchor, Real(0));
}

/// A NaN is under no threshold.
template <class Real>
ROIKIT_HOST_DEVICE int64_t verdict(const MatchParams& p, int64_t best_truth, Real iou) {
  if (iou < p.low_threshold) return background;
  return iou < p.high_threshold ? ignored : best_truth;
}

/// An IoU as an integer that orders as torch's `max` does: NaN is the largest. No IoU is below 0.
using Rank = int32_t;
constexpr Rank rank_of_nan = 0x7f800001;

ROIKIT_HOST_DEVICE inline Rank rank_of(float iou) {
  const Rank rank = bits_as<Rank>(iou) & INT32_MAX;
  return rank < rank_of_nan ? rank : rank_of_nan;
}

/// A truth's best anchor, as a number that is larger for a higher IoU, and then for a lower anchor.
using Best = unsigned long long;  // NOLINT(google-runtime-int): the type of CUDA's atomics

ROIKIT_HOST_DEVICE inline Best best_of(Rank rank, int64_t anchor) {
  return static_cast<Best>(rank) << 32 | ~static_cast<uint32_t>(anchor);
}
ROIKIT_HOST_DEVICE inline Rank rank_in(Best best) { return static_cast<Rank>(best >> 32); }
ROIKIT_HOST_DEVICE inline int64_t anchor_in(Best best) { return ~static_cast<uint32_t>(best); }

/// Whether the truth's best anchors may be unmatched without a rescue. It is false for NaN.
ROIKIT_HOST_DEVICE inline bool is_weak(const MatchParams& p, Best best) {
  return bits_as<float>(rank_in(best)) < p.high_threshold;
}

std::unique_ptr<Kernel> make_cpu_kernel(const MatchParams& params, Isa isa);
std::unique_ptr<Kernel> make_cuda_kernel(const MatchParams& params, const std::string& label);

}  // namespace roikit::match
