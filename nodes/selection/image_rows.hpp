// The outputs of an operator that gives each image its own rows of detections.
#pragma once

#include "nodes/boxes.hpp"

namespace roikit {

struct ImageRows {
  static constexpr int leading_columns = 6;  ///< A box, a score and a class.

  int32_t *counts, *indices;
  /// With no `classes`, each of `boxes` has its score, its class and its extras after it.
  float *boxes, *scores, *extras;
  int32_t* classes;
  uint32_t extra_count;

  /// `extra(i)` gives an extra column.
  template <class Extra>
  ROIKIT_HOST_DEVICE void write(int64_t row, const Corners& box, float score, int32_t of_class,
                                int32_t index, const Extra& extra) const {
    indices[row] = index;
    float* own_extras = nullptr;
    if (classes == nullptr) {
      float* const own = boxes + row * (leading_columns + extra_count);
      box.write(own);
      own[4] = score;
      own[5] = static_cast<float>(greater(of_class, 0));  // real filler is 0
      own_extras = own + leading_columns;
    } else {
      box.write(boxes + 4 * row);
      scores[row] = score;
      classes[row] = of_class;
      own_extras = extras + row * extra_count;
    }
    for (uint32_t i = 0; i < extra_count; ++i) own_extras[i] = extra(i);
  }

  ROIKIT_HOST_DEVICE void fill(int64_t row) const {
    write(row, {}, 0, -1, -1, [](uint32_t /*column*/) { return 0.F; });
  }
};

}  // namespace roikit
