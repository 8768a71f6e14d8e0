// How a kernel honours the counts of its inputs, on the host and on a GPU.
#pragma once

#include "base/elements.hpp"
#include "base/fault.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

/// The entry of a count for one image, or `capacity` if there is no count.
ROIKIT_HOST_DEVICE inline int64_t rows_in(const Count& count, int64_t image, int64_t capacity) {
  if (count.kind == Count::Kind::none) return capacity;
  return load_integer(count.data, count.type, count.kind == Count::Kind::whole ? 0 : image);
}

/// The counts of inputs whose rows go together, such as boxes and their scores. A row is valid if
/// it is valid in all of them.
struct RowCounts {
  static constexpr int most_inputs = 3;
  Count counts[most_inputs];
  int size = 0;

  RowCounts() = default;
  explicit RowCounts(std::span<const TensorView> inputs) {
    for (const TensorView& input : inputs) {
      if (input.count().kind != Count::Kind::none) counts[size++] = input.count();
    }
  }

  /// A count outside [0, capacity] is returned as it is, for the caller to refuse. On the CPU that
  /// has been done before a kernel runs.
  ROIKIT_HOST_DEVICE int64_t rows(int64_t image, int64_t capacity) const {
    int64_t least = capacity;
    for (int i = 0; i < most_inputs; ++i) {
      if (i >= size) break;
      const int64_t own = rows_in(counts[i], image, capacity);
      if (own < 0 || own > capacity) return own;
      if (own < least) least = own;
    }
    return least;
  }
};

}  // namespace roikit
