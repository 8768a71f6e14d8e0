#include "src/cli/picture.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_GIF
#define STBI_ONLY_BMP
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // in its own code
#endif
#include <stb_image.h>
#pragma GCC diagnostic pop

#include <fstream>

#include "jit/base/fail.hpp"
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

}  // namespace

Picture read_picture(const std::filesystem::path& path) {
  return within(path.string(), [&] {
    constexpr std::uintmax_t largest = 256 << 20;
    std::ifstream in = files::open_file(path);
    if (std::filesystem::file_size(path) > largest)
      fail("it has {} bytes; the limit for a picture is {}", std::filesystem::file_size(path),
           largest);
    const std::string bytes(std::istreambuf_iterator<char>(in), {});
    Picture picture;
    if (stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                              static_cast<int>(bytes.size()), &picture.width, &picture.height,
                              nullptr) == 0) {
      fail("it must be a PNG, JPEG, GIF or BMP picture");
    }
    picture.height = std::abs(picture.height);  // negative in a BMP that runs downward
    const char* kind = bytes[1] == 'P'   ? "png"
                       : bytes[0] == 'G' ? "gif"
                       : bytes[0] == 'B' ? "bmp"
                                         : "jpeg";
    picture.uri = fmt::format("data:image/{};base64,{}", kind, base64(bytes));
    return picture;
  });
}

}  // namespace roikit::cli
