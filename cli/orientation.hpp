// Turns a picture upright, as its Exif data say.
#pragma once

#include <string_view>
#include <vector>

namespace roikit::cli {

struct Pixels {
  int width = 0, height = 0, channels = 0;
  std::vector<unsigned char> bytes;  ///< Row by row, with the channels innermost.
};

inline bool is_jpeg(std::string_view file) { return file.starts_with("\xff\xd8"); }

/// Exif's number, from 1 to 8, for a JPEG or PNG file. It is 1, upright, where the file gives none.
int orientation_of(std::string_view file);

Pixels upright(Pixels stored, int orientation);

}  // namespace roikit::cli
