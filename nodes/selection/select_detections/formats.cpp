#include "nodes/selection/select_detections/formats.hpp"

#include "base/fail.hpp"

namespace roikit {
namespace {

using Source = SelectDetectionsParams::Source;

constexpr int end_to_end_columns = 6;

// Boxes nearly always outnumber their columns, so a tensor whose last axis is the longer is
// YOLOv8's. Rows of boxes come in three forms, which only their exact width tells apart.
Source settled_by_shape(std::int64_t classes, const Shape& s) {
  const std::int64_t first = s[1], last = s[2];
  if (first == 0) return Source::yolo_v8_transposed;  // no boxes, in any form
  const bool has_v8_room = first >= 4 + std::max<std::int64_t>(classes, 1);
  if (last == 0 || (first < last && last != end_to_end_columns && (has_v8_room || classes == 0)))
    return Source::yolo_v8;
  const std::array<std::pair<Source, bool>, 4> forms{{
      {Source::yolo_v8, first == 4 + classes},
      {Source::yolo_v8_transposed, last == 4 + classes},
      {Source::yolo_v5, last == 5 + classes},
      {Source::end_to_end, last == end_to_end_columns},
  }};
  const auto fits = [](const auto& form) { return form.second; };
  if (classes > 0 && std::ranges::count_if(forms, fits) == 1)
    return std::ranges::find_if(forms, fits)->first;
  fail(
      "prediction has shape {}, which is ambiguous{}; format must be one of yolov5 [N, B, 5 + C], "
      "yolov8 [N, 4 + C, B], yolov8_transposed [N, B, 4 + C] and end2end [N, B, 6]",
      to_string(s), classes > 0 ? fmt::format(" with nc = {}", classes) : " without nc");
}

void check_extras(const SelectDetectionsParams& p, const Shape& s, std::int64_t extras) {
  if (extras > 0 && p.classes == 0)
    fail("prediction has shape {}; its {} extra columns need nc", to_string(s), extras);
  if (extras == 0 && p.rotated.value_or(false)) {
    fail(
        "rotated is true, and prediction has shape {}; its angle must be an extra column, after nc "
        "classes",
        to_string(s));
  }
  if (extras == 1 && !p.rotated) {
    fail("prediction has shape {}, so one extra column; rotated must say whether that is an angle",
         to_string(s));
  }
}

}  // namespace

YoloFormat yolo_format(const SelectDetectionsParams& p, const Shape& s) {
  if (s.rank() != 3)
    fail("prediction has shape {}; must have three axes, such as [N, 4 + C, B]", to_string(s));
  YoloFormat format{.source = p.source};
  if (p.source == Source::yolo_by_shape) format.source = settled_by_shape(p.classes, s);
  if (format.source == Source::end_to_end && p.source != Source::end_to_end &&
      p.rotated.value_or(false))
    fail("rotated is true, and prediction has shape {}; format must be given", to_string(s));
  if (p.source == Source::yolo_v5_or_v8)
    format.source = s[2] == 0 || (s[1] > 0 && s[1] < s[2]) ? Source::yolo_v8 : Source::yolo_v5;
  const bool by_rows = format.source != Source::yolo_v8;
  format.boxes = by_rows ? s[1] : s[2];
  format.columns = by_rows ? s[2] : s[1];
  format.leading = format.source == Source::yolo_v5 ? 5 : 4;
  if (format.source == Source::end_to_end) {
    // f32 holds every whole number up to 2^24.
    format.classes = p.classes > 0 ? p.classes : 1 << 24;
    format.extras = format.columns - end_to_end_columns;
    if (format.extras < 0)
      fail("prediction has shape {}; in format end2end it must be [N, B, 6]", to_string(s));
  } else {
    format.classes = p.classes > 0 ? p.classes : format.columns - format.leading;
    format.extras = format.columns - format.leading - format.classes;
    if (format.classes < 1 || format.extras < 0) {
      fail("prediction has shape {}; must be {}, with {}", to_string(s),
           by_rows ? fmt::format("[N, B, {} + C]", format.leading) : "[N, 4 + C, B]",
           p.classes > 0 ? fmt::format("C at least nc = {}", p.classes) : "at least one class");
    }
  }
  check_extras(p, s, format.extras);
  return format;
}

}  // namespace roikit
