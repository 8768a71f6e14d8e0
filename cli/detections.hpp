// Reads detections from the files that detectors give.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace roikit::cli {

struct Detection {
  std::array<float, 4> box;
  std::optional<float> score{}, of_class{};
};

/// Those of one image, from a .npy file of rows or from a folder that `run` wrote. `columns` says
/// what a row holds; if it is empty, the values must tell. Filler and rows that are not finite are
/// left out.
std::vector<Detection> read_detections(const std::filesystem::path& path, int image,
                                       const std::vector<std::string>& columns);

}  // namespace roikit::cli
