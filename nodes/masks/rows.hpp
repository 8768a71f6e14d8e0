// Which rows of a call are valid, where they are one list or a list for each image.
#pragma once

#include "base/counts.hpp"

namespace roikit::masks {

struct Rows {
  int64_t all, of_an_image;
  RowCounts counts;

  /// No row is, if its count does not fit. The CPU has refused that before a kernel runs.
  ROIKIT_HOST_DEVICE bool is_valid(int64_t row) const {
    const int64_t count = counts.rows(row / of_an_image, of_an_image);
    return row % of_an_image < count && count <= of_an_image;
  }

  /// For a GPU to record. Just an image's first row has one.
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t row) const {
    const int64_t count = counts.rows(row / of_an_image, of_an_image);
    if (row % of_an_image != 0 || (count >= 0 && count <= of_an_image)) return {};
    return {.kind = Fault::count, .value = count, .limit = of_an_image};
  }
};

}  // namespace roikit::masks
