// Reads an engine's attributes with their types and ranges checked.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "roikit/attributes.hpp"
#include "roikit/types.hpp"

namespace roikit {

template <class T>
struct Named {
  std::string_view name;
  T value;
};

/// A getter without a fallback makes its attribute required. Numbers are rounded to f32.
class AttributeReader {
 public:
  static constexpr std::nullopt_t required = std::nullopt;

  /// Refuses any attribute that is not in `known`. Empty names in that list are passed over.
  AttributeReader(const Attributes& attributes, List<std::string_view> known);

  bool has(std::string_view name) const { return attributes_.contains(name); }

  int integer(std::string_view name, int least, int most, std::optional<int> fallback = {}) const;
  /// As it was given, with no rounding.
  double number(std::string_view name) const;
  /// "i64", the default, or "i32".
  DataType integer_type(std::string_view name) const {
    return choice<DataType>(name, {{"i64", DataType::i64}, {"i32", DataType::i32}}, "i64");
  }
  bool flag(std::string_view name, std::optional<bool> fallback = {}) const;
  float finite(std::string_view name, std::optional<float> fallback = {}) const;
  float positive(std::string_view name, std::optional<float> fallback = {}) const;
  /// Height and width, from a pair or from one number for both.
  std::array<int, 2> size_pair(std::string_view name, int most) const;
  /// Finite numbers; none if the attribute is absent and not `needed`.
  std::vector<float> finites(std::string_view name, bool needed = false) const;
  std::vector<int> integers(std::string_view name, int least, int most) const;

  /// A string attribute, or one whose `options` are numerals. `fallback` is one of their names.
  template <class T>
  T choice(std::string_view name, List<Named<T>> options,
           std::optional<std::string_view> fallback = {}) const {
    std::vector<std::string_view> names;
    for (const Named<T>& option : options) names.push_back(option.name);
    return options[choose(name, names, fallback)].value;
  }

 private:
  const Attribute& find(std::string_view name) const;
  const std::vector<double>& numbers(std::string_view name) const;

  std::size_t choose(std::string_view name, List<std::string_view> options,
                     std::optional<std::string_view> fallback) const;

  const Attributes& attributes_;
};

}  // namespace roikit
