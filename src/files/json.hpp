// Strict reading of the JSON files that users write.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "roikit/attributes.hpp"
#include "roikit/tensor.hpp"

namespace roikit::files {

using Json = nlohmann::json;

/// Refuses a repeated key, and nesting or a size past the limits.
Json parse_json(std::string_view text);
Json read_json(const std::filesystem::path& path);

/// Refuses anything but an object with only `known` keys.
void check_keys(const Json& object, std::string_view what, List<std::string_view> known);
/// The optional `version` key, which is 1 by default.
void check_version(const Json& object, int newest);

const Json& member(const Json& object, const std::string& key);
std::string as_string(const Json& value, std::string_view what);
double as_number(const Json& value, std::string_view what);
const Json& as_list(const Json& value, std::string_view what);
Shape as_shape(const Json& value, std::string_view what);
Attributes as_attributes(const Json& value);

/// A file that another one names. Those written on Windows may separate folders with backslashes.
std::filesystem::path path_in(const std::filesystem::path& folder, std::string name);

[[noreturn]] void refuse(const Json& value, std::string_view what, std::string_view rule);

}  // namespace roikit::files
