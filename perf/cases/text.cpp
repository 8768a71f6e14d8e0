#include "perf/cases/text.hpp"

#include "base/fail.hpp"
#include "src/files/json.hpp"

namespace roikit::cases {

std::string xml_text(const std::string& text) {
  try {
    files::Json(text).dump();  // which validates the encoding
  } catch (const files::Json::exception&) {
    fail("it must be UTF-8");
  }
  std::string escaped;
  for (const char letter : text) {
    if (letter == '&' || letter == '<' || letter == '>' || letter == '"') {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else if (static_cast<unsigned char>(letter) >= ' ') {
      escaped += letter;
    }
  }
  return escaped;
}

std::string csv_text(const std::string& text) {
  std::string quoted = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string as_utf8(const std::string& bytes) {
  return files::Json::parse(
             files::Json(bytes).dump(-1, ' ', false, files::Json::error_handler_t::replace))
      .get<std::string>();
}

}  // namespace roikit::cases
