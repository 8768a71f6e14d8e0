#include "runtime/attribute_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/limits.hpp"
#include "base/names.hpp"

namespace roikit {
namespace {

int to_integer(std::string_view name, double value, int least, int most) {
  if (value != std::floor(value) || value < least || value > most) {
    fail("{} is {}; must be a whole number in [{}, {}]", name, value, least, most);
  }
  return static_cast<int>(value);
}

float to_finite(std::string_view name, double value) {
  const auto rounded = static_cast<float>(value);
  if (!std::isfinite(rounded)) fail("{} is {}; must be finite in f32", name, value);
  return rounded;
}

}  // namespace

AttributeReader::AttributeReader(const Attributes& attributes, List<std::string_view> known)
    : attributes_(attributes) {
  std::vector<std::string_view> names(known.begin(), known.end());
  std::erase(names, "");
  for (const auto& attribute : attributes) find_name("attribute", attribute.first, names);
}

const Attribute& AttributeReader::find(std::string_view name) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) fail("attribute {} is missing; it is required", name);
  return found->second;
}

const std::vector<double>& AttributeReader::numbers(std::string_view name) const {
  const Attribute& attribute = find(name);
  if (attribute.numbers() == nullptr) {
    fail_as(ErrorKind::invalid_type, "{} is the string \"{:.80}\"; must be a number", name,
            *attribute.text());
  }
  return *attribute.numbers();
}

double AttributeReader::number(std::string_view name) const {
  const std::vector<double>& all = numbers(name);
  if (all.size() != 1) fail("{} is a list of {} numbers; must be one number", name, all.size());
  return all.front();
}

int AttributeReader::integer(std::string_view name, int least, int most,
                             std::optional<int> fallback) const {
  return fallback && !has(name) ? *fallback : to_integer(name, number(name), least, most);
}

bool AttributeReader::flag(std::string_view name, std::optional<bool> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const double value = number(name);
  if (value != 0 && value != 1) fail("{} is {}; must be true, false, 1 or 0", name, value);
  return value == 1;
}

float AttributeReader::finite(std::string_view name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : to_finite(name, number(name));
}

float AttributeReader::positive(std::string_view name, std::optional<float> fallback) const {
  const float value = finite(name, fallback);
  check_positive(name, value);
  return value;
}

std::array<int, 2> AttributeReader::size_pair(std::string_view name, int most) const {
  const std::vector<int> sizes = integers(name, 1, most);
  if (sizes.empty() || sizes.size() > 2) {
    fail("{} is a list of {} numbers; must be [height, width] or one number", name, sizes.size());
  }
  return {sizes.front(), sizes.back()};
}

std::vector<float> AttributeReader::finites(std::string_view name, bool needed) const {
  std::vector<float> values;
  if (!needed && !has(name)) return values;
  for (const double value : numbers(name)) values.push_back(to_finite(name, value));
  return values;
}

std::vector<int> AttributeReader::integers(std::string_view name, int least, int most) const {
  std::vector<int> values;
  for (const double value : numbers(name)) values.push_back(to_integer(name, value, least, most));
  return values;
}

std::size_t AttributeReader::choose(std::string_view name, List<std::string_view> options,
                                    std::optional<std::string_view> fallback) const {
  if (fallback && !has(name)) return find_name(name, *fallback, options);
  if (std::isdigit(static_cast<unsigned char>(options.front().front())) != 0) {
    return find_name(name, fmt::format("{}", number(name)), options);
  }
  const Attribute& attribute = find(name);
  if (attribute.text() == nullptr) {
    fail_as(ErrorKind::invalid_type, "{} is [{}]; must be one of the strings {}", name,
            fmt::join(*attribute.numbers(), ", "), fmt::join(options.begin(), options.end(), ", "));
  }
  return find_name(name, *attribute.text(), options);
}

}  // namespace roikit
