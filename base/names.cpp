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

}  // namespace roikit
