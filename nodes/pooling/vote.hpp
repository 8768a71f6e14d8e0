// R-FCN's vote: the mean of each box's bins. The bins are pooled into scratch, in f32 whatever the
// map's precision, so that the mean is rounded just once.
#pragma once

#include "nodes/pooling/ports.hpp"

namespace roikit {

struct Vote {
  const void* bins;  ///< Planar, in `bin_type`.
  DataType bin_type;
  int bin_count;
  void* y;
  DataType type;
  int64_t depth;
  int64_t
      stored_depth;  ///< With the padding of a blocked layout. One pixel lies alike in all four.

  ROIKIT_HOST_DEVICE void cast(int64_t row, int64_t d) const {
    const int64_t first = (row * depth + d) * bin_count;
    double mean = 0;
    if (d < depth) {
      mean = bin_type == DataType::f64 ? mean_of(static_cast<const double*>(bins) + first)
                                       : mean_of(static_cast<const float*>(bins) + first);
    }
    store_real<double>(y, type, row * stored_depth + d, mean);
  }

 private:
  // Several sums, which need not wait for one another.
  template <class Real>
  ROIKIT_HOST_DEVICE double mean_of(const Real* values) const {
    constexpr int ways = 4;
    double sums[ways] = {};
    int bin = 0;
    for (; bin + ways <= bin_count; bin += ways) {
      for (int i = 0; i < ways; ++i) sums[i] += values[bin + i];
    }
    for (; bin < bin_count; ++bin) sums[0] += values[bin];
    return (sums[0] + sums[1] + (sums[2] + sums[3])) / bin_count;
  }
};

/// The descriptor of the pooling that comes before a vote.
PrimitiveDesc before_vote(PrimitiveDesc desc);
/// `pooling` is a PoolKernel for that descriptor.
std::unique_ptr<Kernel> with_vote(std::unique_ptr<Kernel> pooling);

void vote_on_cuda(const Call& call, const Vote& vote, int64_t boxes);

}  // namespace roikit
