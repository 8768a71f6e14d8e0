// An operator's attributes, under an engine's own names.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace roikit {

/// A string, or numbers. A flag is the number 0 or 1, and a scalar is a list of one.
class Attribute {
 public:
  Attribute() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Attribute(T number) : value_(std::vector<double>{static_cast<double>(number)}) {}
  Attribute(std::initializer_list<double> numbers) : value_(std::vector<double>(numbers)) {}
  template <class T>
  Attribute(const std::vector<T>& numbers)
      : value_(std::vector<double>(numbers.begin(), numbers.end())) {}
  Attribute(const char* text) : value_(std::string(text)) {}
  Attribute(std::string text) : value_(std::move(text)) {}

  /// Each is null when the attribute holds the other kind.
  const std::vector<double>* numbers() const { return std::get_if<std::vector<double>>(&value_); }
  const std::string* text() const { return std::get_if<std::string>(&value_); }

 private:
  std::variant<std::vector<double>, std::string> value_;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace roikit
