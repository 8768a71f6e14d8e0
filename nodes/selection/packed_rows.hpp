// The outputs of an operator that gives boxes and scores, with one image's after another's.
#pragma once

#include "nodes/boxes.hpp"

namespace roikit {

struct PackedRows {
  float *boxes, *scores;
  int64_t* labels;  ///< Null for proposals.
  void* counts;     ///< Of each image.
  DataType count_type;
  int64_t *batch_indices, *count;
  int64_t images;

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, const Corners& box, float score,
                                int64_t label = 0) const {
    box.write(boxes + 4 * row);
    scores[row] = score;
    if (labels != nullptr) labels[row] = label;
    batch_indices[row] = image;
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row) const { write(row, -1, {}, 0, -1); }

  /// A call with no image has one empty list, so that the count is still written.
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    if (image < images) store_integer(counts, count_type, image, kept);
    if (image >= images - 1) *count = total;
  }
};

}  // namespace roikit
