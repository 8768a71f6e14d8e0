// A first step: the best few candidates of each level of each image, out of maps that may hold
// millions of scores. The task then scans just those *shortlists*.
//
// The task has these members:
//   HeadMaps maps;
//   Shortlists shortlists;
//   uint32_t first_channel;  // those before it hold no candidates
//   float least;             // no lower score is a candidate
//   // No value of a map that is under this gives a score that reaches `bar`.
//   float least_value(float bar) const;
//   // 0 if the score is under `bar`, or NaN.
//   Key key_at(int64_t image, int level, uint32_t channel, uint32_t pixel, float value, float bar)
//       const;
#pragma once

#include "nodes/selection/heads/maps.hpp"
#include "nodes/selection/plan.hpp"

namespace roikit {

template <class Task>
class CpuShortlists;
namespace cuda {
template <class Task>
class GpuShortlists;
}

/// One for each level of each image, in no order. Places that are left over score NaN.
struct Shortlists {
  int64_t length;
  float* scores;
  uint32_t* indices;

  void lay_out(Carver& carver, int64_t lists) {
    scores = carver.take<float>(lists * length);
    indices = carver.take<uint32_t>(lists * length);
  }
  /// The key 0 leaves the place empty.
  ROIKIT_HOST_DEVICE void put(int64_t place, Key key) const {
    scores[place] = key == 0 ? NAN : score_of(key);
    indices[place] = index_of(key);
  }
};

/// The key of a value that lies at `element` of an image's scores, or 0.
template <class Task>
ROIKIT_HOST_DEVICE Key key_of_element(const Task& task, int64_t image, int level, uint32_t element,
                                      float value, float bar) {
  const HeadLevel& own = task.maps.levels[level];
  uint32_t channel = 0, pixel = 0;
  if (task.maps.layout == Layout::nspc) {
    pixel = element / own.channels;
    channel = element % own.channels;
  } else {
    const int bits = own.scores.strides.block_bits;
    const uint32_t lane = element & ((1U << bits) - 1), place = element >> bits;
    channel = (place / own.pixels << bits) + lane;
    pixel = place % own.pixels;
  }
  if (channel < task.first_channel || channel >= own.channels) return 0;
  return task.key_at(image, level, channel, pixel, value, bar);
}

/// The part of a task that hands an image's shortlists to one list of the selection.
template <class Task>
struct ShortlistedTask : TaskDefaults {  // NOLINT(bugprone-crtp-*): tasks are aggregates
  using FirstStepOnCpu = CpuShortlists<Task>;
  using FirstStepOnGpu = cuda::GpuShortlists<Task>;

  Selection plan;
  HeadMaps maps;
  Shortlists shortlists;
  uint32_t first_channel;
  float least;

  /// Sets all of the plan but its rows. `before` cuts a level, and `after` an image.
  void plan_for(int64_t before, int64_t after, const OverlapRule& rule) {
    int64_t largest = 0;
    for (int i = 0; i < maps.level_count; ++i) {
      const HeadLevel& level = maps.levels[i];
      largest = std::max(largest, int64_t{level.pixels} * (level.channels - first_channel));
    }
    shortlists.length = maps.images == 0 ? 0 : std::min(before, largest);
    const int64_t all = maps.level_count * shortlists.length;
    // One empty list stands in for no image, so that the count is still written.
    plan = {.lists = std::max<int64_t>(maps.images, 1),
            .candidates = all,
            .scanned = all,
            .walked = all,
            .kept = std::min(after, all),
            .rule = rule};
  }

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {{shortlists.scores}, image * plan.scanned, 1, -INFINITY};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t place, float score, Emit emit) const {
    emit(0, shortlists.indices[image * plan.scanned + place], score);
  }
};

}  // namespace roikit
