// RoiDetections as a selection. A list is an image, whose groups are its classes. The logits of all
// images' boxes count as one map with channels last, in which each box is a pixel.
#pragma once

#include "nodes/selection/heads/softmax.hpp"
#include "nodes/selection/packed_rows.hpp"

namespace roikit {

/// torchvision drops a detection that has a shorter side.
constexpr double least_detection_side = 1e-2;

/// The first column of `rois`.
struct RoiImages {
  Reals rois;
  RowCounts counts;
  int64_t capacity, images;

  ROIKIT_HOST_DEVICE int64_t rows() const { return counts.rows(0, capacity); }
  /// Truncated toward zero, as in pooling. It is -1 for a row that holds no box, and less for NaN.
  ROIKIT_HOST_DEVICE int64_t of(int64_t row) const {
    const float value = rois[5 * row];
    return fabsf(value) < 0x1p40F ? static_cast<int64_t>(value) : INT64_MIN;
  }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t row) const {
    const int64_t valid = rows();
    if (valid < 0 || valid > capacity) return {Fault::count, 0, valid, capacity};
    if (row >= valid || (of(row) >= -1 && of(row) < images)) return {};
    return {Fault::index_in_rois, row, bits_as<uint32_t>(rois[5 * row]), images};
  }
};

struct RoiDetectionTask : TaskDefaults {
  using FirstStepOnCpu = SoftmaxStep<Device::cpu>;
  using FirstStepOnGpu = SoftmaxStep<Device::cuda>;

  Selection plan;
  SoftmaxTiles tiles;
  RoiImages images;
  Reals deltas;
  int64_t delta_columns;
  BoxCoder coder;
  PackedRows rows;

  ROIKIT_HOST_DEVICE int64_t checks() const { return coder.sizes.rows + images.capacity; }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t check) const {
    const int64_t sizes = coder.sizes.rows;
    return check < sizes ? coder.sizes.fault_of(check) : images.fault_of(check - sizes);
  }

  ROIKIT_HOST_DEVICE Scan scan(int64_t /*image*/) const { return tiles.scan(0); }
  /// The tiles from an image's first box to its last.
  ScanRange useful_range(int64_t image) const {
    int64_t first = 0, end = images.rows();
    while (first < end && images.of(first) != image) ++first;
    while (first < end && images.of(end - 1) != image) --end;
    return {first / SoftmaxTiles::lanes * tiles.tile_size(),
            ceil_div(end, SoftmaxTiles::lanes) * tiles.tile_size()};
  }
  template <class Emit>
  ROIKIT_HOST_DEVICE void offer(int64_t image, uint32_t element, float score, Emit emit) const {
    const SoftmaxTiles::Scored scored = tiles.scored_at(element);
    if (scored.anchor < images.rows() && images.of(scored.anchor) == image)
      emit(0, scored.anchor * tiles.maps.classes + scored.of_class, score);
  }

  ROIKIT_HOST_DEVICE Corners corners(int64_t image, uint32_t index) const {
    const int64_t classes = tiles.maps.classes, row = index / tiles.maps.classes;
    // Where classes share their deltas, those are a row's last four.
    const int64_t first =
        delta_columns == 4 * classes ? 4 * int64_t{index} : (row + 1) * delta_columns - 4;
    return coder.decoded(image, Corners::at(images.rois, 5 * row + 1), Corners::at(deltas, first));
  }
  ROIKIT_HOST_DEVICE bool decode(int64_t image, uint32_t index, Upright& box) const {
    box = Upright::of(corners(image, index), index % tiles.maps.classes);
    return has_sides_of(box.bounds, static_cast<float>(least_detection_side));
  }

  ROIKIT_HOST_DEVICE void write(int64_t row, int64_t image, uint32_t index, float score) const {
    rows.write(row, image, corners(image, index), score, index % tiles.maps.classes);
  }
  ROIKIT_HOST_DEVICE void fill(int64_t row, bool /*first*/) const { rows.fill(row); }
  ROIKIT_HOST_DEVICE void finish(int64_t image, int64_t kept, int64_t total) const {
    rows.finish(image, kept, total);
  }
};

}  // namespace roikit
