#include "runtime/rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "base/names.hpp"

namespace roikit {
namespace {

bool is_same_word(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string_view without(std::string_view letters, std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::vector<double> numbers_in(std::string_view name, const std::string& whole_text) {
  std::string_view text = without(" \t[]()", whole_text);
  std::vector<double> numbers;
  while (!text.empty()) {
    const std::size_t comma = std::min(text.find(','), text.size());
    std::string_view entry = without(" \t", text.substr(0, comma));
    text.remove_prefix(std::min(comma + 1, text.size()));
    if (is_same_word(entry, "true")) entry = "1";
    if (is_same_word(entry, "false")) entry = "0";
    const char* const end = entry.data() + entry.size();
    const auto [stop, error] =
        std::from_chars(std::to_address(entry.begin()), end, numbers.emplace_back());
    if (error != std::errc() || stop != end) {
      fail_as(ErrorKind::invalid_type, "{} is the string \"{:.80}\"; must be a number", name,
              whole_text);
    }
  }
  return numbers;
}

double place_of_word(std::string_view name, const Attribute& value,
                     const std::vector<std::string_view>& words) {
  const bool are_numerals = words.front().front() >= '0' && words.front().front() <= '9';
  if (value.text() == nullptr && !are_numerals) {
    fail_as(ErrorKind::invalid_type, "{} is [{}]; must be one of the strings {}", name,
            fmt::join(*value.numbers(), ", "), fmt::join(words, ", "));
  }
  const std::string given = value.text() != nullptr
                                ? *value.text()
                                : fmt::format("{}", fmt::join(*value.numbers(), ", "));
  const auto found =
      std::ranges::find_if(words, [&](auto word) { return is_same_word(word, given); });
  return static_cast<double>(found != words.end() ? found - words.begin()
                                                  : find_name(name, given, words));
}

void check_entry(const Rule& rule, std::string_view name, double value) {
  const auto narrow = static_cast<float>(value);
  const bool is_within = value >= rule.least && value <= rule.most;
  switch (rule.kind) {
    case Rule::Kind::flag:
      if (value != 0 && value != 1) fail("{} is {}; must be true, false, 1 or 0", name, value);
      break;
    case Rule::Kind::whole:
      if (value != std::floor(value) || !is_within)
        fail("{} is {}; must be a whole number in [{}, {}]", name, value, rule.least, rule.most);
      break;
    case Rule::Kind::positive:
      if (!(narrow > 0) || std::isinf(narrow))
        fail("{} is {}; must be positive and finite in f32", name, value);
      break;
    case Rule::Kind::finite:
      if (!std::isfinite(narrow)) fail("{} is {}; must be finite in f32", name, value);
      [[fallthrough]];
    case Rule::Kind::at_least:
      if (is_within) break;
      if (rule.least == rule.most) fail("{} is {}; must be {}", name, value, rule.least);
      if (std::isinf(rule.most)) fail("{} is {}; must be {} or more", name, value, rule.least);
      fail("{} is {}; must be in [{}, {}]", name, value, rule.least, rule.most);
    case Rule::Kind::word: break;
  }
}

bool opens_a_list(char c) { return c == '[' || c == '('; }

std::vector<double> lists_in(const Rule& rule, std::string_view name, const std::string& text) {
  std::string_view rest = without(" \t\n", text);
  rest = rest.substr(1, rest.size() - 2);
  std::vector<double> all;
  while (!(rest = without(" \t\n,", rest)).empty()) {
    const std::size_t end = rest.find_first_of("[]()", 1);
    if (!opens_a_list(rest.front()) || end == std::string_view::npos || opens_a_list(rest[end]))
      fail("{} is \"{:.80}\"; must be a list of numbers, or a list of such lists", name, text);
    const std::vector<double> inner = numbers_in(name, std::string(rest.substr(0, end)));
    rest.remove_prefix(end + 1);
    all.insert(all.end(), inner.begin(), inner.end());
    if (rule.may_nest) {
      rule.check(name, inner);
      all.push_back(NAN);
    } else if (inner.size() != 2) {  // YOLO's anchors often come in pairs
      fail_as(ErrorKind::invalid_type,
              "{} is {:.80}; must be a number, or a list of numbers or of pairs", name, text);
    }
  }
  if (!rule.may_nest) rule.check(name, all);
  return all;
}

}  // namespace

std::vector<Numbers> inner_lists(Numbers all) {
  std::vector<Numbers> lists;
  for (std::size_t first = 0, at = 0; at < all.size(); ++at) {
    if (!std::isnan(all[at])) continue;
    lists.push_back(all.subspan(first, at - first));
    first = at + 1;
  }
  return lists;
}

Rule Rule::nested() const {
  Rule all = *this;
  all.may_nest = true;
  return all;
}

Rule Rule::list(std::size_t fewest, std::size_t longest) const {
  Rule all = *this;
  all.fewest_entries = fewest;
  all.most_entries = longest;
  return all;
}

std::vector<double> Rule::read(std::string_view name, const Attribute& value) const {
  if (kind == Kind::word) return {place_of_word(name, value, words)};
  if (value.text() != nullptr && std::ranges::count_if(*value.text(), opens_a_list) > 1)
    return lists_in(*this, name, *value.text());
  std::vector<double> values =
      value.text() != nullptr ? numbers_in(name, *value.text()) : *value.numbers();
  check(name, values);
  return values;
}

void Rule::check(std::string_view name, Numbers values) const {
  const std::size_t size = values.size();
  if (size < fewest_entries || size > most_entries) {
    if (most_entries <= 2) {
      fail("{} is a list of {} numbers; must be {}one number", name, size,
           most_entries == 2 ? "[height, width] or " : "");
    }
    if (size > most_entries) fail("{} has {} entries; the limit is {}", name, size, most_entries);
    fail("{} has {} entries; must have at least {}", name, size, fewest_entries);
  }
  for (const double value : values) check_entry(*this, name, value);
}

}  // namespace roikit
