#include "src/files/versions.hpp"

namespace roikit::files {
namespace {

// Version 1 took the longer axis for the boxes, and rows of boxes for YOLOv5's. It had neither "nc"
// nor "end2end", so a file that has them was written for the newer rule.
void keep_guessing_the_yolo_format(Json& node) {
  if (!node.is_object() || node.value("op", Json()) != "SelectDetections" ||
      node.value("dialect", Json()) != "ultralytics")
    return;
  if (!node.contains("attributes")) node["attributes"] = Json::object();
  Json& attributes = node["attributes"];
  if (!attributes.is_object() || attributes.contains("nc") || attributes.contains("end2end"))
    return;
  const Json format = attributes.value("format", Json("auto"));
  if (format == "auto" || format == Json::array({"auto"}))
    attributes["format"] = "yolov5_or_yolov8";
}

}  // namespace

Json migrated(Json file) {
  check_version(file, newest_version);
  if (!file.is_object()) return file;
  const bool is_first = !file.contains("version") || as_number(file["version"], "version") == 1;
  if (is_first) {
    keep_guessing_the_yolo_format(file);
    if (file.contains("nodes") && file["nodes"].is_array()) {
      for (Json& node : file["nodes"]) keep_guessing_the_yolo_format(node);
    }
  }
  return file;
}

}  // namespace roikit::files
