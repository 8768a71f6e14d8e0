// The masks and keypoints that `roikit draw` lays over the detections.
#pragma once

#include <filesystem>
#include <string>

#include "cli/detections.hpp"
#include "roikit/tensor.hpp"

namespace roikit::cli {

/// The drawing, in its own pixels.
struct Canvas {
  float width, height;
  float across, down;  ///< Its pixels in a unit of the boxes.
  float font;
};

/// A file that has an entry of two axes for each row of boxes: `[K, a, b]`, or `[N, K, a, b]`.
class Overlay {
 public:
  /// With no path it draws nothing. It refuses a file that lacks an entry for one of `all`.
  Overlay(std::string_view flag, const std::filesystem::path& path, int image,
          const std::vector<Detection>& all);

  /// Its pixels from 0.5 on are filled. A mask covers the whole canvas.
  std::string mask(const Detection& one, const Canvas& canvas, const char* colour) const;
  /// A point's third number, if it has one, must reach 0.5.
  std::string keypoints(const Detection& one, const Canvas& canvas, const char* colour) const;

 private:
  Tensor values_;
  const float* first_ = nullptr;         // of the image
  std::int64_t rows_ = 0, columns_ = 0;  // of an entry
};

}  // namespace roikit::cli
