// Planes of pixels, and rectangles on them.
#pragma once

#include "nodes/boxes.hpp"

namespace roikit::masks {

struct Size {
  int height, width;

  ROIKIT_HOST_DEVICE int64_t pixels() const { return int64_t{height} * width; }
};

/// The pixels [first, end) of one axis.
struct Range {
  int first = 0, end = 0;

  ROIKIT_HOST_DEVICE int size() const { return end - first; }
  ROIKIT_HOST_DEVICE bool has(int pixel) const { return pixel >= first && pixel < end; }
};

struct Window {
  Range x, y;

  ROIKIT_HOST_DEVICE static Window all_of(Size size) { return {{0, size.width}, {0, size.height}}; }
  ROIKIT_HOST_DEVICE bool is_empty() const { return x.size() <= 0 || y.size() <= 0; }
  ROIKIT_HOST_DEVICE int64_t pixels() const { return int64_t{x.size()} * y.size(); }
};

/// What a port of the role `pixels` holds.
struct Pixels {
  const void* data;
  DataType type;

  template <class Real>
  ROIKIT_HOST_DEVICE Real at(int64_t index) const {
    if (type == DataType::u8 || type == DataType::boolean)
      return static_cast<const std::uint8_t*>(data)[index];
    return load_real<Real>(data, type, index);
  }
};

/// Where a picture lies once it is scaled to fit a frame, and padded on both sides: its letterbox.
/// Sizes round to even on a tie, and an odd pixel of padding goes to the end, as in Ultralytics.
inline Window fitted_into(Size frame, Size picture) {
  const double gain = lesser(static_cast<double>(frame.height) / picture.height,
                             static_cast<double>(frame.width) / picture.width);
  const auto along = [&](int room, int side) {
    const int size = greater(static_cast<int>(std::nearbyint(side * gain)), 1);
    return Range{(room - size) / 2, (room - size) / 2 + size};
  };
  return {along(frame.width, picture.width), along(frame.height, picture.height)};
}

}  // namespace roikit::masks
