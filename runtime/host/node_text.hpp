// A node's dialect and attributes as one line of text, which any engine can carry.
#pragma once

#include <sstream>

#include "roikit/error.hpp"
#include "roikit/operators.hpp"

namespace roikit::host {

/// `text` is like "dialect=onnx output_height=7 output_width=7".
inline Attributes attributes_in(const std::string& text) {
  Attributes attributes;
  std::istringstream pairs(text);
  for (std::string pair; pairs >> pair;) {
    const std::size_t sign = pair.find('=');
    if (sign == std::string::npos)
      throw Error(ErrorKind::invalid_value,
                  "attributes holds " + pair + "; each must be name=value");
    attributes[pair.substr(0, sign)] = pair.substr(sign + 1);
  }
  return attributes;
}

/// The dialect is torchvision's, unless the text names another.
inline NodePtr node_from_text(std::string_view op, const std::string& text) {
  Attributes attributes = attributes_in(text);
  const auto given = attributes.extract("dialect");
  const Dialect dialect = given ? dialect_named(*given.mapped().text()) : Dialect::torchvision;
  return make_node(op, dialect, attributes);
}

}  // namespace roikit::host
