// Looks a name up in a list, and helps the user who misspelt it.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "roikit/types.hpp"

namespace roikit {

/// The place of `text` in `known`. If it is not there, the Error names `what`, the nearest known
/// name and all the others.
std::size_t find_name(std::string_view what, std::string_view text, List<std::string_view> known);

constexpr std::string_view noun_of(DataType) { return "type"; }
constexpr std::string_view noun_of(Layout) { return "layout"; }
constexpr std::string_view noun_of(Device) { return "device"; }
constexpr std::string_view noun_of(Isa) { return "ISA"; }
constexpr std::string_view noun_of(Dialect) { return "dialect"; }

/// The inverse of `name`, for those enumerations.
template <class Enum>
Enum parse(std::string_view text) {
  std::vector<std::string_view> known;
  for (int value = 0; name(static_cast<Enum>(value)) != "invalid"; ++value)
    known.push_back(name(static_cast<Enum>(value)));
  return static_cast<Enum>(find_name(noun_of(Enum{}), text, known));
}

}  // namespace roikit
