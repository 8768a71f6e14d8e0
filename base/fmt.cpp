// The library's own copy of fmt's compiled part, so that it needs no libfmt of the host's. This
// file is built header-only and with no inlining, and so holds every function that formatting can
// reach.
#include <fmt/format.h>

namespace roikit {

void use_all_of_fmt(std::string& text, fmt::format_args arguments) {
  text = fmt::vformat(text, arguments);
  fmt::vprint(stderr, text, arguments);
  fmt::vprint(text, arguments);
}

}  // namespace roikit
