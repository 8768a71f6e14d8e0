// Cuts an output to its count, for callers who want just the valid rows.
#pragma once

#include <array>

#include "base/elements.hpp"
#include "roikit/node.hpp"

namespace roikit::host {

/// Counts by image leave the shape as it is, since each image has its own number of rows.
inline bool cuts_its_rows(const Shape& count) { return count.rank() < 2; }

inline Shape with_rows(const Shape& whole, std::int64_t rows) {
  std::array<std::int64_t, Shape::max_rank> sizes{std::clamp<std::int64_t>(rows, 0, whole[0])};
  std::copy(whole.begin() + 1, whole.end(), sizes.begin() + 1);
  return Shape(std::span(sizes.data(), whole.rank()));
}

/// The valid rows of one of a call's outputs, which are on the host. `counted_by` is its port's.
inline TensorView valid_rows(Views outputs, std::size_t port, int counted_by) {
  const TensorView& whole = outputs[port];
  if (counted_by < 0 || counted_by >= std::ssize(outputs) ||
      !cuts_its_rows(outputs[counted_by].shape()))
    return whole;
  const TensorView& count = outputs[counted_by];
  return {whole.data(),
          {with_rows(whole.shape(), load_integer(count.data(), count.type(), 0)), whole.type(),
           whole.layout()}};
}

}  // namespace roikit::host
