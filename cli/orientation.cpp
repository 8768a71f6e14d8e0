#include "cli/orientation.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

namespace roikit::cli {
namespace {

// What makes the stored pixels upright: they are mirrored first, and then transposed.
struct Turn {
  bool mirror_x, mirror_y, transpose;
};
constexpr std::array<Turn, 8> turns{{{false, false, false},
                                     {true, false, false},
                                     {true, true, false},
                                     {false, true, false},
                                     {false, false, true},
                                     {false, true, true},
                                     {true, true, true},
                                     {true, false, true}}};

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

constexpr std::string_view header("Exif\0\0", 6);

// A JPEG file's Exif segment, or nothing. libexif's own search misses one behind large others.
std::string exif_of_jpeg(std::string_view file) {
  constexpr char marker = '\xff', application_1 = '\xe1', start_of_scan = '\xda';
  constexpr std::size_t field = 2;  // A segment is a marker, a length that counts itself, and data.
  for (std::size_t at = field; at + 2 * field <= file.size();) {
    if (file[at] != marker || file[at + 1] == marker) {  // padding
      ++at;
      continue;
    }
    if (file[at + 1] == start_of_scan) break;
    const std::size_t length =
        exif_get_short(bytes_of(file) + at + field, EXIF_BYTE_ORDER_MOTOROLA);
    const std::string_view data = file.substr(at + 2 * field, std::max(length, field) - field);
    if (file[at + 1] == application_1 && data.starts_with(header)) return std::string(data);
    at += field + length;
  }
  return {};
}

// A PNG file's eXIf chunk, behind the header that libexif looks for. Empty if there is none.
std::string exif_of_png(std::string_view file) {
  constexpr std::string_view signature = "\x89PNG\r\n\x1a\n";
  constexpr std::size_t field = 4;  // A chunk is a length, a type, its data and a checksum.
  if (!file.starts_with(signature)) return {};
  for (std::size_t at = signature.size(); at + 2 * field <= file.size();) {
    const std::size_t length = exif_get_long(bytes_of(file) + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (file.substr(at + field, field) == "eXIf") {
      const std::string_view data = file.substr(at + 2 * field, length);
      return std::string(data.starts_with(header) ? "" : header).append(data);
    }
    at += length + 3 * field;
  }
  return {};
}

}  // namespace

int orientation_of(std::string_view file) {
  const std::string source = is_jpeg(file) ? exif_of_jpeg(file) : exif_of_png(file);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(bytes_of(source), static_cast<unsigned>(source.size())),
      exif_data_unref);
  if (!exif) throw std::bad_alloc();
  // The other directories describe the thumbnail and the camera.
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort))
    return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return value >= 1 && value <= std::ssize(turns) ? value : 1;
}

Pixels upright(Pixels stored, int orientation) {
  if (orientation == 1) return stored;
  const Turn turn = turns.at(orientation - 1);
  const std::size_t width = stored.width, height = stored.height, channels = stored.channels;
  Pixels turned{stored.width, stored.height, stored.channels,
                std::vector<unsigned char>(stored.bytes.size())};
  if (turn.transpose) std::swap(turned.width, turned.height);
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x) {
      const std::size_t across = turn.mirror_x ? width - 1 - x : x,
                        down = turn.mirror_y ? height - 1 - y : y;
      const std::size_t to = turn.transpose ? across * height + down : down * width + across;
      std::copy_n(&stored.bytes[(y * width + x) * channels], channels,
                  &turned.bytes[to * channels]);
    }
  }
  return turned;
}

}  // namespace roikit::cli
