#include "base/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

#include "base/fail.hpp"

namespace roikit {
namespace {

// Keeps both the message and the quadratic distance small, whatever a file holds.
constexpr std::size_t longest_name = 80;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

constexpr auto names_of(DataType) {
  return std::to_array<std::string_view>({"f32", "bf16", "f16", "i32", "i64"});
}
constexpr auto names_of(Layout) {
  return std::to_array<std::string_view>({"ncsp", "nspc", "nChw8c", "nChw16c", "rgba"});
}
constexpr auto names_of(Device) {
  return std::to_array<std::string_view>({"cpu", "cuda", "opencl"});
}
constexpr auto names_of(Isa) { return std::to_array<std::string_view>({"ref", "avx2", "avx512"}); }
constexpr auto names_of(Dialect) {
  return std::to_array<std::string_view>({"onnx", "openvino", "torchvision", "tensorrt", "mnn",
                                          "opencv", "paddle", "mmcv", "detectron2", "ultralytics"});
}

constexpr std::string_view noun(DataType) { return "type"; }
constexpr std::string_view noun(Layout) { return "layout"; }
constexpr std::string_view noun(Device) { return "device"; }
constexpr std::string_view noun(Isa) { return "ISA"; }
constexpr std::string_view noun(Dialect) { return "dialect"; }

template <class Enum>
std::string_view name_in_table(Enum value) {
  static constexpr auto names = names_of(Enum{});
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "invalid";
}

}  // namespace

std::size_t find_name(std::string_view what, std::string_view text, List<std::string_view> known) {
  const auto found = std::find(known.begin(), known.end(), text);
  if (found != known.end()) return static_cast<std::size_t>(found - known.begin());
  text = text.substr(0, longest_name);
  if (known.empty()) fail("unknown {} \"{}\"; there are none", what, text);
  const auto nearest = std::min_element(known.begin(), known.end(), [&](auto a, auto b) {
    return edit_distance(text, a) < edit_distance(text, b);
  });
  fail("unknown {} \"{}\"; the nearest is \"{}\" (known: {})", what, text, *nearest,
       fmt::join(known.begin(), known.end(), ", "));
}

std::string_view name(DataType value) { return name_in_table(value); }
std::string_view name(Layout value) { return name_in_table(value); }
std::string_view name(Device value) { return name_in_table(value); }
std::string_view name(Isa value) { return name_in_table(value); }
std::string_view name(Dialect value) { return name_in_table(value); }

template <class Enum>
Enum parse(std::string_view text) {
  return static_cast<Enum>(find_name(noun(Enum{}), text, names_of(Enum{})));
}

template ROIKIT_API DataType parse(std::string_view);
template ROIKIT_API Layout parse(std::string_view);
template ROIKIT_API Device parse(std::string_view);
template ROIKIT_API Isa parse(std::string_view);
template ROIKIT_API Dialect parse(std::string_view);

}  // namespace roikit
