// Sorts many lists of keys on the GPU, highest first, when only the device knows their lengths.
#pragma once

#include "nodes/selection/plan.hpp"
#include "runtime/cuda/stream.hpp"

namespace roikit::cuda {

/// Tiles are sorted, and then merged eight at a time, from one buffer to the other. Each run keeps
/// only its first `wanted` keys, so the rest are never put in order.
struct KeyLists {
  static constexpr int tile = 1024, ways = 8;

  Key* buffers[2];
  int* counts;
  int64_t lists, capacity, wanted;

  /// A list stops moving once it is one run.
  ROIKIT_HOST_DEVICE const Key* sorted(int64_t list) const {
    int passes = 0;
    for (int64_t run = tile; run < counts[list]; run *= ways) ++passes;
    return (passes % 2 == 0 ? buffers[0] : buffers[1]) + list * capacity;
  }
};

void sort_lists(const Stream& stream, const KeyLists& keys);

/// How many of `count` falling keys, as `view` gives them, are above `key`.
template <class View>
ROIKIT_HOST_DEVICE int count_above(const Key* keys, int count, Key key, View view) {
  int low = 0;
  while (low < count) {
    const int middle = low + (count - low) / 2;
    if (view(keys[middle]) > key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace roikit::cuda
