// Users' text, made safe for the files that roikit writes.
#pragma once

#include <string>

namespace roikit::cases {

/// UTF-8 with its markup escaped and its control characters dropped. Other encodings are refused.
std::string xml_text(const std::string& text);

/// A quoted field that no spreadsheet takes for a formula.
std::string csv_text(const std::string& text);

/// With a replacement character for whatever is not UTF-8, as in a file's name.
std::string as_utf8(const std::string& bytes);

}  // namespace roikit::cases
