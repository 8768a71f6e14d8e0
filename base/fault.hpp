// A bad value in a tensor. The CPU refuses it at once, and a GPU records it for later.
#pragma once

#include <cstdint>

namespace roikit {

/// OpenCL kernels write it as five longs.
struct Fault {
  enum Kind : std::int64_t {
    none,
    index,          ///< `value` is in batch_indices.
    index_in_rois,  ///< `value` holds the bits of a float.
    count,
    score,     ///< `value` holds the bits of a float, and `limit` its channel.
    class_id,  ///< `value` holds the bits of a float, and `limit` the number of classes.
    /// `row` is the image, `value` holds the bits of a float, and `limit` is its column.
    image_sizes,
    im_info,  ///< The same.
    argmax,   ///< `limit` is the number of pixels.
  };

  Kind kind;
  std::int64_t row, value, limit;
  std::int64_t label = 0;  ///< From `Backend::label_id`.
};

[[noreturn]] void refuse(const Fault& fault);

}  // namespace roikit
