// What an attribute or a typed parameter may hold.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "roikit/attributes.hpp"

namespace roikit {

/// A value that has passed its rule. A flag is 0 or 1, and a word is its place among the words.
using Numbers = std::span<const double>;

struct Rule {
  enum class Kind {
    flag,
    whole,     ///< In [least, most].
    finite,    ///< In [least, most], and finite in f32.
    positive,  ///< And finite, in f32 too.
    at_least,  ///< `least` or more, which infinity is.
    word,      ///< One of `words`, in any letter case. Numerals match numbers too.
  };

  Kind kind;
  double least = -INFINITY, most = INFINITY;
  std::vector<std::string_view> words{};
  std::size_t fewest_entries = 1, most_entries = 1;
  bool may_nest = false;

  /// The same for each entry of a list.
  Rule list(std::size_t fewest = 0, std::size_t longest = SIZE_MAX) const;
  /// A list, or as text a list of lists, such as "[[32], [64, 128]]". `read` ends each inner list
  /// with a NaN, and `inner_lists` takes them apart again.
  Rule nested() const;
  /// Height and width, or one number for both.
  Rule pair() const { return list(1, 2); }

  /// Both refuse a value that breaks the rule, under the caller's `name` for it. `read` takes
  /// numbers and flags as text too, as model files hold them: "7", "true", "30,60" or "[30, 60]".
  std::vector<double> read(std::string_view name, const Attribute& value) const;
  void check(std::string_view name, Numbers values) const;
};

/// Of what a nested rule has read. It is empty for a plain list.
std::vector<Numbers> inner_lists(Numbers all);

namespace rule {

inline Rule flag() { return {Rule::Kind::flag}; }
inline Rule whole(double least = INT32_MIN, double most = INT32_MAX) {
  return {Rule::Kind::whole, least, most};
}
inline Rule finite(double least = -INFINITY, double most = INFINITY) {
  return {Rule::Kind::finite, least, most};
}
inline Rule positive() { return {Rule::Kind::positive}; }
inline Rule at_least(double least) { return {Rule::Kind::at_least, least}; }
inline Rule word(std::vector<std::string_view> words) {
  return {.kind = Rule::Kind::word, .words = std::move(words)};
}

/// For an enumeration among typed parameters, which a cast can fill with anything.
template <class Enum>
Rule between(Enum first, Enum last) {
  return whole(static_cast<int>(first), static_cast<int>(last));
}
template <class Enum>
Rule up_to(Enum last) {
  return between(Enum{}, last);
}

}  // namespace rule
}  // namespace roikit
