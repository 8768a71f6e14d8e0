#include "cli/picture.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_GIF
#define STBI_ONLY_BMP
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // in its own code
#endif
#include <stb_image.h>
#include <stb_image_write.h>
#pragma GCC diagnostic pop

#include <fstream>
#include <memory>

#include "base/fail.hpp"
#include "cli/orientation.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    unsigned bits = 0;
    for (std::size_t i = at; i < at + 3; ++i)
      bits = bits << 8 | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i)
      text += at + i <= bytes.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

// The largest phone cameras give 200 million pixels. At four bytes each, this many still fit the
// `int` in which stb counts.
constexpr std::int64_t most_pixels = std::int64_t{1} << 28;
constexpr std::uintmax_t largest_file = 256 << 20;
constexpr int jpeg_quality = 92;  // Above 90, stb keeps the colours at full resolution.

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream in = files::open_file(path);
  if (const auto size = std::filesystem::file_size(path); size > largest_file)
    fail("it has {} bytes; the limit for a picture is {}", size, largest_file);
  return {std::istreambuf_iterator<char>(in), {}};
}

Pixels decode(const std::string& file) {
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  Pixels pixels;
  if (stbi_info_from_memory(bytes, size, &pixels.width, &pixels.height, nullptr) == 0)
    fail("it must be a PNG, JPEG, GIF or BMP picture of at most 2^28 pixels");
  // The height is negative in a BMP that runs downward.
  const std::int64_t width = pixels.width, height = std::abs(std::int64_t{pixels.height});
  if (width < 1 || height < 1 || width * height > most_pixels)
    fail("it has {} by {} pixels; a picture must have from 1 to 2^28", width, height);
  const std::unique_ptr<stbi_uc, void (*)(void*)> decoded(
      stbi_load_from_memory(bytes, size, &pixels.width, &pixels.height, &pixels.channels, 0),
      stbi_image_free);
  if (!decoded) {
    const char* why = stbi_failure_reason();
    fail("the picture cannot be decoded: {}", why == nullptr ? "it is damaged" : why);
  }
  pixels.bytes.assign(decoded.get(),
                      decoded.get() + std::int64_t{pixels.width} * pixels.height * pixels.channels);
  return pixels;
}

std::string encode(const Pixels& pixels, bool as_jpeg) {
  std::string file;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
  };
  const int done = as_jpeg
                       ? stbi_write_jpg_to_func(append, &file, pixels.width, pixels.height,
                                                pixels.channels, pixels.bytes.data(), jpeg_quality)
                       : stbi_write_png_to_func(append, &file, pixels.width, pixels.height,
                                                pixels.channels, pixels.bytes.data(), 0);
  if (done == 0) fail_as(ErrorKind::out_of_memory, "there is no memory to encode the picture");
  return file;
}

}  // namespace

Picture read_picture(const std::filesystem::path& path) {
  return within(path.string(), [&]() -> Picture {
    const std::string file = read_bytes(path);
    const Pixels pixels = upright(decode(file), orientation_of(file));
    // A photograph would be many times larger as a PNG.
    const bool as_jpeg = is_jpeg(file);
    return {pixels.width, pixels.height,
            fmt::format("data:image/{};base64,{}", as_jpeg ? "jpeg" : "png",
                        base64(encode(pixels, as_jpeg)))};
  });
}

}  // namespace roikit::cli
