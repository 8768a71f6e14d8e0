// Pictures, ready to go into an SVG file.
#pragma once

#include <filesystem>
#include <string>

namespace roikit::cli {

struct Picture {
  int width = 0, height = 0;
  std::string uri;  ///< It holds the pixels, and nothing else of the file.
};

/// A PNG, JPEG, GIF or BMP file. It is turned upright, as its Exif data say.
Picture read_picture(const std::filesystem::path& path);

}  // namespace roikit::cli
