// Pictures, ready to go into an SVG file.
#pragma once

#include <filesystem>
#include <string>

namespace roikit::cli {

struct Picture {
  int width = 0, height = 0;
  std::string uri;  ///< It holds the file itself.
};

/// A PNG, JPEG, GIF or BMP file. Only its header is decoded.
Picture read_picture(const std::filesystem::path& path);

}  // namespace roikit::cli
