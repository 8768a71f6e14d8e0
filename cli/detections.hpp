// Reads detections from the files that detectors give.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace roikit::cli {

struct Detection {
  std::array<float, 4> box;  ///< Corners, before any turn.
  std::optional<float> score{}, of_class{};
  float angle = 0;       ///< In radians, clockwise about the box's centre.
  std::int64_t row = 0;  ///< Its place in its list, by which it finds its mask and keypoints.
};

/// Those of one image, from a .npy file of rows or from a folder that `run` wrote. `columns` says
/// what a row holds; if it is empty, the values must tell. Filler and rows that are not finite are
/// left out. With `rotated`, a folder has oriented boxes.
std::vector<Detection> read_detections(const std::filesystem::path& path, int image,
                                       const std::vector<std::string>& columns, bool rotated);

}  // namespace roikit::cli
