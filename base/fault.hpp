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
    im_info,      ///< The same.
    argmax,       ///< `limit` is the number of pixels.
    level_side,   ///< `row` is the level, and `limit` the longest side.
    level_size,   ///< `value` is the level's number of pixels, and `limit` that of all levels.
    level_start,  ///< `limit` is the last start at which the level fits.
    box_side,     ///< `value` holds the bits of a float, and `limit` is the longest side.
    mask_pixel,   ///< `value` holds the bits of a float, and `limit` is the input's index.
  };

  Kind kind;
  std::int64_t row, value, limit;
  std::int64_t label = 0;  ///< From `Backend::label_id`.
};

[[noreturn]] void refuse(const Fault& fault);

}  // namespace roikit
