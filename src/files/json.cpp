#include "src/files/json.hpp"

#include <cmath>
#include <fstream>
#include <set>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "src/files/npy.hpp"

namespace roikit::files {
namespace {

constexpr int deepest = 64;
constexpr std::uintmax_t largest_file = std::uintmax_t{16} << 20;

Attribute as_attribute(const Json& value, const std::string& key) {
  const auto number = [&](const Json& one) {
    if (!one.is_number() && !one.is_boolean())
      refuse(value, key, "a string, a number, a flag, or a list of numbers or of such lists");
    return one.is_boolean() ? static_cast<double>(one.get<bool>()) : one.get<double>();
  };
  const Json& lone = value.is_array() && value.size() == 1 ? value.front() : value;
  if (lone.is_string()) return lone.get<std::string>();
  if (!value.is_array()) return number(value);
  std::vector<double> numbers;
  const bool is_nested = !value.empty() && std::ranges::all_of(value, &Json::is_array);
  for (const Json& one : value) {
    if (!is_nested) numbers.push_back(number(one));
    if (is_nested) std::ranges::for_each(one, number);
  }
  // An attribute holds a list of lists as text, and its rule says whether it may be one.
  return is_nested ? Attribute(value.dump()) : Attribute(numbers);
}

}  // namespace

void refuse(const Json& value, std::string_view what, std::string_view rule) {
  fail("{} is {:.80}; must be {}", what, value.dump(-1, ' ', true), rule);
}

std::filesystem::path path_in(const std::filesystem::path& folder, std::string name) {
  std::replace(name.begin(), name.end(), '\\', '/');
  return folder / name;
}

Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> keys;  // of each open object
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > deepest) fail("the JSON is nested more than {} deep", deepest);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys.back().insert(parsed.get<std::string>()).second) {
      fail("key {:.80} is repeated; each may appear once", parsed.dump(-1, ' ', true));
    }
    return true;
  };
  try {
    return Json::parse(text, watch);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("this is not valid JSON:{:.300}", message.substr(message.find(']') + 1));
  }
}

Json read_json(const std::filesystem::path& path) {
  std::ifstream in = open_file(path);
  if (const auto size = std::filesystem::file_size(path); size > largest_file) {
    fail("it has {} bytes; the limit for JSON is {}", size, largest_file);
  }
  return parse_json(std::string(std::istreambuf_iterator<char>(in), {}));
}

void check_keys(const Json& object, std::string_view what, List<std::string_view> known) {
  if (!object.is_object()) refuse(object, what, "an object");
  for (const auto& item : object.items()) find_name("key", item.key(), known);
}

void check_version(const Json& object, int newest) {
  if (!object.is_object() || !object.contains("version")) return;
  const double version = as_number(object["version"], "version");
  if (version != std::floor(version) || version < 1 || version > newest) {
    refuse(object["version"], "version",
           fmt::format("a whole number from 1 to {}, the newest that this roikit reads", newest));
  }
}

const Json& member(const Json& object, const std::string& key) {
  if (!object.contains(key)) fail("key \"{}\" is missing; it is required", key);
  return object[key];
}

std::string as_string(const Json& value, std::string_view what) {
  if (!value.is_string()) refuse(value, what, "a string");
  return value.get<std::string>();
}

double as_number(const Json& value, std::string_view what) {
  const Json& lone = value.is_array() && value.size() == 1 ? value.front() : value;
  if (!lone.is_number()) refuse(value, what, "a number");
  return lone.get<double>();
}

const Json& as_list(const Json& value, std::string_view what) {
  if (!value.is_array()) refuse(value, what, "a list");
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): it is part of a document
}

Shape as_shape(const Json& value, std::string_view what) {
  std::vector<std::int64_t> dims;
  for (const Json& item : as_list(value, what)) {
    const double size = item.is_number() ? item.get<double>() : -1;
    if (size != std::floor(size) || size < 0 || size > 0x1p52)
      refuse(value, what, "a list of sizes");
    dims.push_back(static_cast<std::int64_t>(size));
  }
  return Shape(dims);
}

Attributes as_attributes(const Json& value) {
  if (!value.is_object()) refuse(value, "attributes", "an object");
  Attributes attributes;
  for (const auto& item : value.items())
    attributes[item.key()] = as_attribute(item.value(), item.key());
  return attributes;
}

}  // namespace roikit::files
